//! `loopctl answer`

use std::time::Duration;

use super::context::Global;
use super::exit::{Failure, Outcome, SUCCESS};
use super::{approve, ask, operate, show};
use crate::decide::questions::Reply;
use crate::engine::{PageSender, Scope, now};
use crate::model::question::{Action, Choice, Question, QuestionKind};
use crate::model::text::{one_line, shell_word, some_of};
use crate::summary::Summary;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  loopctl answer\n  loopctl answer my-job more\n  loopctl answer my-job --text \"Keep the accents.\""
)]
pub struct Args {
    /// A job's name or file [default: this folder's job]
    job: Option<String>,
    /// One of the question's answers. With neither this nor --text, the question is shown
    answer: Option<String>,
    /// Your words, for the agent's next prompt
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    text: Option<String>,
    /// The question's id, which is needed where it could be one of several
    #[arg(long, value_name = "ID")]
    question: Option<String>,
    /// Print the JSON of `status`
    #[arg(long)]
    json: bool,
}

pub async fn execute(mut args: Args, global: &Global) -> Outcome {
    let ledger = global.ledger().await?;
    if let (Some(word), None) = (&args.job, &args.answer)
        && word.parse::<Choice>().is_ok()
        && ledger.job(word).await?.is_none()
    {
        args.answer = args.job.take();
    }
    let job = Summary::of(ledger, global.find_or_here(&args.job).await?, now()).await?;
    let mut open =
        Vec::from_iter(job.questions.iter().filter(|it| args.question.as_ref().is_none_or(|id| it.id == *id)));
    let is_an_answer = args.answer.is_some() || args.text.is_some();
    if open.is_empty() && (is_an_answer || args.question.is_some()) {
        let which =
            args.question.map_or("no open question".into(), |id| format!("no open question {}", one_line(&id, 40)));
        return Err(Failure::usage(format!("{} has {which}, so nothing was changed", job.name)));
    }
    if is_an_answer {
        let choice = choice_among(&mut open, args.answer.as_deref(), &job)?;
        give(&job, open[0], choice, args.text, global).await?;
    } else if open.is_empty() || args.json || !ask::has_a_terminal() {
        print_open(&job, &open, args.json);
        return Ok(SUCCESS);
    } else {
        let mut job = job.clone();
        for id in open.into_iter().map(|question| &question.id) {
            // An earlier answer may have settled it too.
            let Some(question) = job.questions.iter().find(|it| it.id == *id) else { continue };
            let Some((choice, words)) = ask::ask(question).await else { break };
            give(&job, question, choice, words, global).await?;
            job = Summary::of(ledger, global.find(&job.name).await?, now()).await?;
        }
    }
    operate::print_result(&job.name, args.json, global).await
}

fn print_open(job: &Summary, open: &[&Question], json: bool) {
    if json {
        return show::json(job);
    }
    show::line(format!(
        "{} is {}, and has {}.",
        job.name,
        job.state,
        crate::model::text::count(job.questions.len(), "open question")
    ));
    open.iter().for_each(|question| ask::print_question(question, |choice| job.command_for(question, choice)));
}

/// Leaves in `open` the one question that takes the answer with this `name`, or words alone.
fn choice_among(open: &mut Vec<&Question>, name: Option<&str>, job: &Summary) -> Result<Choice, Failure> {
    let names = Vec::from_iter(open[0].answers.iter().map(|answer| answer.name.to_string())).join(", ");
    let choice = name.map_or(Some(Choice::REPLY), |name| name.trim().parse().ok());
    open.retain(|question| choice.is_some_and(|choice| question.answer(choice).is_some()));
    let show = format!("`loopctl answer {}` shows", shell_word(&job.name));
    match (choice, &open[..]) {
        (Some(choice), [_]) => Ok(choice),
        // It ends the whole job, whichever question it is given to.
        (Some(choice @ Choice::Action(Action::Stop)), [_, ..]) => Ok(choice),
        (_, []) => {
            let what = name.map_or("words alone are".into(), |name| format!("{:?} is", one_line(name, 40)));
            Err(Failure::usage(format!(
                "{what} no answer here, so nothing was changed; the answers are {names}, and {show} what each does"
            )))
        }
        (_, several) => {
            let ids = Vec::from_iter(several.iter().map(|it| format!("{} ({})", it.id, it.title())));
            Err(Failure::usage(format!("that could answer {}; say which with --question, as {show}", some_of(&ids, 8))))
        }
    }
}

pub async fn give(
    job: &Summary,
    question: &Question,
    choice: Choice,
    words: Option<String>,
    global: &Global,
) -> Result<(), Failure> {
    let is_approval = question.kind == QuestionKind::Approval;
    let plan_version = if is_approval { approve::version_as_read(&job.record, global).await? } else { None };
    let reply = Reply { question: question.id.clone(), choice, words, plan_version };
    global.operator().await?.answer(&job.record, &reply).await?;
    // The job may be over, with no process left to send them.
    if question.kind == QuestionKind::Page {
        let (engine, scope) =
            (global.engine("answer", Duration::ZERO).await?, Scope { paths: Vec::new(), name: Some(job.name.clone()) });
        PageSender { engine: &engine, scope: &scope, longest_pause: Duration::ZERO }.send_pending().await?;
    }
    Ok(())
}
