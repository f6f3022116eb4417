//! A mock of GitHub's REST API on a Unix socket, for the real `gh`. The repository behind it is the bare one in `../remote`.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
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
    /// The next POST to a path with this in it is carried out, and its answer never sent.
    pub loses_an_answer: Option<&'static str>,
    /// Every request to a path with one of these in it gets a 403.
    pub forbidden: Vec<&'static str>,
    /// Numbered from 101, each with its `events`.
    pub issues: Vec<Value>,
    /// Lists by their paths, such as `issues/1/comments`.
    pub lists: HashMap<String, Vec<Value>>,
    /// The paths by which checks were asked to run again.
    pub reruns: Vec<String>,
    /// How many answers have counted against the rate limit, and how many were a 304.
    pub counted: usize,
    pub unchanged: usize,
    pub remote: PathBuf,
    last_id: u64,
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
            loses_an_answer: None,
            forbidden: Vec::new(),
            issues: Vec::new(),
            lists: HashMap::new(),
            reruns: Vec::new(),
            counted: 0,
            unchanged: 0,
            remote: s.path("../remote"),
            last_id: 1000,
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
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let (mut world, method) = (world.lock().unwrap(), request.method().to_string());
        // The empty POST by which a permission is tried is never the one that a test means.
        let is_a_try = body == json!({}) && !request.url().contains("rerun");
        let refusal = world.refusals.iter().position(|(refused, ..)| *refused == method && !is_a_try);
        let (mut status, answer) = match refusal.map(|place| world.refusals.remove(place)) {
            Some((_, status, message)) => (status, json!({ "message": message })),
            None if world.forbidden.iter().any(|it| request.url().contains(it)) => {
                (403, json!({ "message": "Resource not accessible" }))
            }
            None if is_a_try => (422, json!({ "message": "Invalid request" })),
            None => world.answer(&method, request.url(), &body),
        };
        if method == "POST"
            && !is_a_try
            && world.loses_an_answer.take_if(|path| request.url().contains(*path)).is_some()
        {
            unanswered.push(request);
            continue;
        }
        let (kind, mut text) =
            answer.as_str().map_or(("application/json", answer.to_string()), |log| ("text/plain", log.into()));
        let etag = format!("W/\"{:x}\"", BuildHasherDefault::<DefaultHasher>::default().hash_one(&text));
        if request.headers().iter().any(|it| it.field.equiv("If-None-Match") && it.value == etag.as_str()) {
            (status, text) = (304, String::new());
        }
        *(if status == 304 { &mut world.unchanged } else { &mut world.counted }) += 1;
        let limit = text.contains("rate limit").then_some(("Retry-After", "1"));
        let mut response = tiny_http::Response::from_string(text).with_status_code(status);
        for (name, value) in [("Content-Type", kind), ("ETag", &etag)].into_iter().chain(limit) {
            response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
        }
        _ = request.respond(response);
    }
}

impl World {
    /// The times of GitHub's own clock, which moves on by a second with each id.
    fn now(&self) -> Value {
        json!(chrono::DateTime::from_timestamp(1_800_000_000 + self.last_id as i64, 0))
    }

    fn git(&self, arguments: &[&str]) -> Option<String> {
        let output = Command::new("git").arg("--git-dir").arg(&self.remote).args(arguments).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }

    /// Only `writer` has write access. `reader` is a member, and `stranger` is nobody.
    pub fn post(&mut self, list: &str, login: &str, mut post: Value) -> u64 {
        self.last_id += 1;
        (post["id"], post["user"], post["actor"]) =
            (json!(self.last_id), json!({ "login": login }), json!({ "login": login }));
        (post["created_at"], post["updated_at"], post["author_association"]) =
            (self.now(), self.now(), json!("MEMBER"));
        let (now, number) = (self.now(), list.split('/').nth(1).unwrap().parse::<u64>().ok());
        self.issues
            .iter_mut()
            .filter(|it| it["number"].as_u64() == number)
            .for_each(|it| it["updated_at"] = now.clone());
        self.lists.entry(list.into()).or_default().push(post);
        self.last_id
    }

    /// Opens an issue of a stranger's, to which `login` gives the label. Gives its number.
    pub fn label(&mut self, login: &str, title: &str, body: &str) -> usize {
        let number = 101 + self.issues.len();
        self.issues.push(json!({
            "number": number, "html_url": format!("https://github.invalid/acme/widgets/issues/{number}"), "state": "open",
            "title": title, "body": body, "user": { "login": "stranger" }, "labels": [{ "name": "loopctl" }],
        }));
        self.post(
            &format!("issues/{number}/events"),
            login,
            json!({ "event": "labeled", "label": { "name": "loopctl" } }),
        );
        number
    }

    pub fn edit(&mut self, number: usize, body: &str) {
        self.last_id += 1;
        let (now, issue) = (self.now(), &mut self.issues[number - 101]);
        (issue["body"], issue["updated_at"], issue["lastEditedAt"]) = (json!(body), now.clone(), now);
    }

    /// The bodies of what loopctl has posted to `list`.
    pub fn own_posts(&self, list: &str) -> Vec<String> {
        let bodies = self.lists.get(list).into_iter().flatten().filter_map(|post| post["body"].as_str());
        bodies.filter(|body| body.starts_with("<!-- loopctl")).map(str::to_owned).collect()
    }

    pub fn merge(&mut self, number: usize) {
        let pull = &mut self.pulls[number - 1];
        (pull["state"], pull["merged_at"]) = (json!("closed"), json!("2030-01-01T00:00:00Z"));
        let closes =
            |issue: &&mut Value| pull["body"].as_str().unwrap().contains(&format!("Closes #{}", issue["number"]));
        self.issues.iter_mut().filter(closes).for_each(|issue| issue["state"] = json!("closed"));
    }

    fn pull(&mut self, place: usize) -> Value {
        let branch = self.pulls[place]["opened_from"].as_str().unwrap().trim_start_matches("acme:").to_owned();
        if self.pulls[place]["state"] == "open" {
            self.pulls[place]["head"] = json!({ "sha": self.git(&["rev-parse", &branch]) });
        }
        let mut pull = self.pulls[place].clone();
        let merges = self.git(&["rev-parse", "--verify", "trunk"]).is_none()
            || self.git(&["merge-tree", "trunk", &branch]).is_some();
        pull.as_object_mut().unwrap().entry("mergeable").or_insert(json!(merges));
        pull
    }

    fn answer(&mut self, method: &str, url: &str, body: &Value) -> (u16, Value) {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let path = path.strip_prefix("/repos/acme/widgets").unwrap_or(path).trim_start_matches('/');
        let place = |number: &str| number.parse::<usize>().unwrap() - 1;
        let list = |key: &str, items: &Value| json!({ "total_count": items.as_array().unwrap().len(), key: items });
        let listed = json!(self.lists.get(path).cloned().unwrap_or_default());
        let answer = match (method, &path.split_terminator('/').collect::<Vec<_>>()[..]) {
            ("GET", []) => json!({ "full_name": "acme/widgets", "default_branch": "trunk" }),
            ("GET", ["pulls"]) => {
                let (_, head) = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "head").unwrap();
                let all = Vec::from_iter((0..self.pulls.len()).map(|place| self.pull(place)));
                all.into_iter().filter(|pull| pull["opened_from"] == *head).collect()
            }
            ("POST", ["pulls"]) => {
                let (mut pull, number) = (body.clone(), self.pulls.len() + 1);
                pull["opened_from"] = pull["head"].take();
                (pull["number"], pull["state"], pull["user"]) =
                    (json!(number), json!("open"), json!({ "login": "writer" }));
                pull["html_url"] = json!(format!("https://github.invalid/acme/widgets/pull/{number}"));
                self.pulls.push(pull);
                return (201, self.pull(number - 1));
            }
            ("GET", ["pulls", number]) => self.pull(place(number)),
            ("PATCH", ["pulls", number]) => {
                ["title", "body"].iter().for_each(|key| self.pulls[place(number)][key] = body[key].clone());
                self.pull(place(number))
            }
            ("GET", ["issues"]) => {
                self.issues.iter().filter(|it| it["state"] == "open" && it["labels"] != json!([])).cloned().collect()
            }
            ("GET", ["issues", number]) if let Some(issue) = self.issues.get(place(number).wrapping_sub(100)) => {
                issue.clone()
            }
            ("GET", ["issues" | "pulls", _, _] | ["rules", ..] | ["check-runs", _, "annotations"]) => listed,
            ("POST", ["issues", _, "comments"]) => json!({ "id": self.post(path, "writer", body.clone()) }),
            ("POST", ["pulls", number, "comments", id, "replies"]) => {
                let reply = json!({ "body": body["body"], "path": "file", "in_reply_to_id": place(id) + 1 });
                json!({ "id": self.post(&format!("pulls/{number}/comments"), "writer", reply) })
            }
            ("POST", ["graphql"]) => {
                let issue = &self.issues[body["variables"]["number"].as_u64().unwrap() as usize - 101];
                json!({ "data": { "repository": { "issue": { "lastEditedAt": issue["lastEditedAt"] } } } })
            }
            ("GET", ["branches", _]) => json!({ "protected": false }),
            ("GET", ["collaborators", "writer", "permission"]) => json!({ "permission": "write" }),
            ("GET", ["collaborators", "reader", "permission"]) => json!({ "permission": "read" }),
            ("GET", ["commits", _, "check-suites"]) => list("check_suites", &json!([])),
            ("GET", ["commits", _, "status"]) => list("statuses", &self.statuses),
            ("GET", ["commits", commit, "check-runs"]) if *commit != "trunk" => {
                self.asked.push((*commit).to_owned());
                let files = self.git(&["ls-tree", "--name-only", commit]).unwrap();
                let asks = self.asked.iter().filter(|asked| asked == commit).count();
                list("check_runs", &(self.checks)(&files.lines().collect::<Vec<_>>(), asks))
            }
            ("GET", ["actions", "runs"]) => list("workflow_runs", &listed),
            ("GET", ["actions", "jobs", _, "logs"]) => {
                json!("##[error]\x1b[31mLICENCE is missing\x1b[0m\nCleaning up\n")
            }
            ("POST", ["actions", ..]) => {
                self.reruns.push(path.into());
                return (201, json!({}));
            }
            _ => return (404, json!({ "message": "Not Found" })),
        };
        (200, answer)
    }
}
