//! A mock of GitHub's REST API on a Unix socket, for the real `gh`. The repository behind it is the bare one in `../remote`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Sandbox, Value, json};

/// Gives a commit's check runs from its files, and from how often they have been asked for.
type Checks = Box<dyn Fn(&[&str], usize) -> Value + Send>;

pub struct World {
    pub pulls: Vec<Value>,
    pub checks: Checks,
    pub statuses: Value,
    /// The commits whose check runs were asked for, in order.
    pub asked: Vec<String>,
    /// Answers that the next requests with these methods get in place of their own.
    pub refusals: Vec<(&'static str, u16, &'static str)>,
    /// A pull request is opened, and its answer never sent.
    pub loses_an_answer: bool,
    pub remote: PathBuf,
    pub branch: String,
}

pub struct GitHub {
    world: Arc<Mutex<World>>,
    server: Arc<tiny_http::Server>,
}

impl GitHub {
    /// Every commit has one check, which has passed.
    pub fn start(s: &mut Sandbox) -> Self {
        let gh = std::env::var("LOOPCTL_TEST_GH").expect("LOOPCTL_TEST_GH, which scripts/test sets");
        s.remove("../bin/gh");
        std::os::unix::fs::symlink(gh, s.path("../bin/gh")).unwrap();
        let socket = s.path("../github.sock");
        s.write("../home/config/gh/config.yml", format!("http_unix_socket: {}\n", socket.display()));
        s.set_env("GH_TOKEN", "not-a-real-token");
        s.set_env("GH_REPO", "acme/widgets");

        let world = Arc::new(Mutex::new(World {
            pulls: Vec::new(),
            checks: Box::new(|_, _| json!([Self::run("success")])),
            statuses: json!([]),
            asked: Vec::new(),
            refusals: Vec::new(),
            loses_an_answer: false,
            remote: s.path("../remote"),
            branch: "loopctl/job".into(),
        }));
        let server = Arc::new(tiny_http::Server::http_unix(&socket).unwrap());
        let (own_world, own_server) = (world.clone(), server.clone());
        std::thread::spawn(move || serve(&own_server, &own_world));
        Self { world, server }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// A check run of GitHub Actions. `state` is a conclusion, or `in_progress`.
    pub fn run(state: &str) -> Value {
        let (status, conclusion) = if state == "in_progress" { (state, None) } else { ("completed", Some(state)) };
        json!({ "id": 7, "name": "lint", "status": status, "conclusion": conclusion, "app": { "slug": "github-actions" } })
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(server: &tiny_http::Server, world: &Mutex<World>) {
    let mut unanswered = Vec::new();
    for mut request in server.incoming_requests() {
        let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let (mut world, method) = (world.lock().unwrap(), request.method().to_string());
        let refusal = world.refusals.iter().position(|(refused, ..)| *refused == method);
        let (status, answer) = match refusal.map(|place| world.refusals.remove(place)) {
            Some((_, status, message)) => (status, json!({ "message": message })),
            None => world.answer(&method, request.url(), &body),
        };
        if method == "POST" && std::mem::take(&mut world.loses_an_answer) {
            unanswered.push(request);
            continue;
        }
        let (kind, text) =
            answer.as_str().map_or(("application/json", answer.to_string()), |log| ("text/plain", log.into()));
        let mut response = tiny_http::Response::from_string(text).with_status_code(status);
        response.add_header(tiny_http::Header::from_bytes("Content-Type", kind).unwrap());
        if status == 403 {
            response.add_header(tiny_http::Header::from_bytes("Retry-After", "1").unwrap());
        }
        _ = request.respond(response);
    }
}

impl World {
    fn git(&self, arguments: &[&str]) -> String {
        let output = Command::new("git").arg("--git-dir").arg(&self.remote).args(arguments).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    fn answer(&mut self, method: &str, url: &str, body: &Value) -> (u16, Value) {
        let tip = self.git(&["rev-parse", &self.branch]);
        self.pulls
            .iter_mut()
            .filter(|pull| pull["state"] == "open")
            .for_each(|pull| pull["head"] = json!({ "sha": tip }));
        let path = url.split('?').next().unwrap().strip_prefix("/repos/acme/widgets").unwrap_or("/elsewhere");
        let place = |number: &str| number.parse::<usize>().unwrap() - 1;
        let list = |key: &str, items: &Value| json!({ "total_count": items.as_array().unwrap().len(), key: items });
        let answer = match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("GET", []) => json!({ "full_name": "acme/widgets", "default_branch": "trunk" }),
            ("GET", ["pulls"]) => json!(self.pulls),
            ("POST", ["pulls"]) => {
                let (mut pull, number) = (body.clone(), self.pulls.len() + 1);
                pull["opened_from"] = pull["head"].take();
                (pull["number"], pull["state"], pull["head"]) = (json!(number), json!("open"), json!({ "sha": tip }));
                pull["html_url"] = json!(format!("https://github.invalid/acme/widgets/pull/{number}"));
                self.pulls.push(pull.clone());
                return (201, pull);
            }
            ("GET", ["pulls", number]) => self.pulls[place(number)].clone(),
            ("PATCH", ["pulls", number]) => {
                self.pulls[place(number)]["body"] = body["body"].clone();
                self.pulls[place(number)].clone()
            }
            ("GET", ["commits", _, "check-suites"]) => list("check_suites", &json!([])),
            ("GET", ["commits", _, "status"]) => list("statuses", &self.statuses),
            ("GET", ["commits", commit, "check-runs"]) => {
                self.asked.push((*commit).to_owned());
                let files = self.git(&["ls-tree", "--name-only", commit]);
                let asks = self.asked.iter().filter(|asked| asked == commit).count();
                list("check_runs", &(self.checks)(&files.lines().collect::<Vec<_>>(), asks))
            }
            ("GET", ["actions", "jobs", "7", "logs"]) => json!("##[error]LICENCE is missing\nCleaning up\n"),
            _ => return (404, json!({ "message": "Not Found" })),
        };
        (200, answer)
    }
}
