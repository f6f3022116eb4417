//! A preset's command line, which gives way to the job's own `args`.

use crate::agent::{Boundary, Invocation, Request};
use crate::model::agents::Agent;

pub struct Arguments<'a> {
    agent: &'a Agent,
    invocation: Invocation,
}

impl<'a> Arguments<'a> {
    /// `fixed` starts with the program's usual name.
    pub fn new(request: &Request<'a>, fixed: &[&str]) -> Self {
        Self { agent: request.agent, invocation: Invocation::default() }.add(fixed)
    }

    pub fn add(mut self, words: &[&str]) -> Self {
        self.invocation.argv.extend(words.iter().map(|word| (*word).to_owned()));
        self
    }

    /// Adds `words` unless `args` holds one of the `rivals`, since several CLIs refuse an option given twice.
    pub fn unless(self, rivals: &[&str], words: &[&str]) -> Self {
        if self.has_any(rivals) { self } else { self.add(words) }
    }

    pub fn has_any(&self, options: &[&str]) -> bool {
        self.agent.args.iter().filter_map(|word| word.split('=').next()).any(|option| options.contains(&option))
    }

    /// Adds `words`, which turn the CLI's own sandbox on, where nothing else confines it.
    pub fn own_sandbox(self, request: &Request, words: &[&str]) -> Self {
        if let Boundary::ItsOwn { .. } = request.boundary { self.unless(&words[..1], words) } else { self }
    }

    pub fn confining_itself(mut self, does: bool) -> Self {
        self.invocation.confines_itself = does;
        self
    }

    pub fn option(self, name: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.unless(&[name], &[name, value]),
            None => self,
        }
    }

    pub fn model(self) -> Self {
        let model = self.agent.model.as_deref();
        self.option("--model", model)
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.invocation.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn with_prompt_file(mut self) -> Self {
        self.invocation.needs_prompt_file = true;
        self
    }

    pub fn finish(mut self, program: Option<&str>) -> Invocation {
        if let Some(program) = program {
            program.clone_into(&mut self.invocation.argv[0]);
        }
        self.invocation.argv.extend_from_slice(&self.agent.args);
        self.invocation
    }
}
