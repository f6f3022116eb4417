//! Answers that come from Telegram, or from the web page. tests/browser presses the page's buttons.

use crate::questions::asks_once;
use crate::support::*;
use crate::ui::Site;

const CHAT: i64 = Telegram::CHAT;

fn with_a_bot(s: &mut Sandbox) -> Telegram {
    let telegram = Telegram::start();
    s.set_env("BOT", Telegram::TOKEN);
    s.job(&format!("page = [{{ telegram = '${{BOT}}', chat = {CHAT}, url = '{}' }}]", telegram.url));
    asks_once(s);
    telegram
}

fn answers(s: &Sandbox) -> Vec<String> {
    let why = Value::from_iter(s.why().iter().filter(|it| it["decision"] == "answered").cloned());
    column(&why, "reason")
}

on_both_ledgers!(a_button_answers_once_and_only_from_the_jobs_chat);
fn a_button_answers_once_and_only_from_the_jobs_chat(mut s: Sandbox) {
    let telegram = with_a_bot(&mut s);
    telegram.chat().refusals = vec![("sendMessage", 429), ("getUpdates", 429)];
    telegram.chat().repeats = 1;
    let run = s.spawn("run --wait");
    let asked = telegram.wait_for_message("Which greeting?");

    telegram.press(CHAT + 1, &asked, 0);
    telegram.reply(CHAT + 1, &asked, "From a stranger.");
    telegram.press(CHAT, &asked, 1);
    telegram.press(CHAT, &asked, 0);

    assert_omits(&run.wait().exits(DONE), Telegram::TOKEN);
    assert_eq!(answers(&s).len(), 1);
    assert_mentions(&answers(&s)[0], "owner (id 7) in Telegram answered 2");
    assert_omits(&s.prompt(2), "stranger");
    assert!(telegram.chat().sent.iter().all(|sent| sent["chat_id"] == CHAT && sent["parse_mode"].is_null()));
}

#[test]
fn a_reply_that_came_while_nothing_ran_reaches_the_prompt_as_text() {
    let mut s = Sandbox::new();
    let telegram = with_a_bot(&mut s);
    s.loopctl("run").exits(BLOCKED);
    let words = "$(touch pwned) <b>Grüße</b>\nsecond line";

    telegram.reply(CHAT, &telegram.wait_for_message("Which greeting?"), words);
    s.loopctl("tick").exits(0);

    assert_eq!(s.status()["state"], "done");
    words.lines().for_each(|line| assert_mentions(&s.prompt(2), line));
    assert!(!s.path("pwned").exists() && telegram.chat().updates.is_empty());
}

#[test]
fn a_long_question_arrives_whole() {
    let mut s = Sandbox::new();
    let telegram = with_a_bot(&mut s);
    s.agent("printf 'NEEDS_HUMAN: '; for n in $(seq 900); do printf '😀%s ' $n; done; echo The end?");

    s.loopctl("run").exits(BLOCKED);

    let sent = Value::from(telegram.chat().sent.clone());
    ["😀1 ", "😀900", "The end?"].iter().for_each(|words| assert_mentions(&sent, words));
    assert!(sent[1]["reply_markup"].is_object() && sent[0]["reply_markup"].is_null(), "{sent}");
}

#[test]
fn of_two_replicas_one_polls_and_the_other_takes_over() {
    let mut s = Sandbox::on_postgres();
    let telegram = with_a_bot(&mut s);
    s.agent("[ $N = 3 ] && touch DONE || echo \"NEEDS_HUMAN: Question number $N?\"");
    let first = s.spawn("serve");
    let asked = telegram.wait_for_message("number 1?");
    telegram.reply(CHAT, &asked, "One.");
    let asked = telegram.wait_for_message("number 2?");
    let second = Site::start(&s, "serve");
    wait_until("the second replica", || get(&second.address, "/readyz").0 == 200);
    telegram.reply(CHAT, &json!({ "text": "Something else" }), "Hello?");
    telegram.wait_for_message("press a button");
    assert_eq!(telegram.chat().conflicts, 0);

    first.kill();
    telegram.reply(CHAT, &asked, "Two.");

    s.wait_for_state("job", "done");
    assert_eq!(answers(&s).len(), 2);
}

#[test]
fn a_poller_elsewhere_is_named_and_waited_out() {
    let mut s = Sandbox::new();
    let telegram = with_a_bot(&mut s);
    let run = s.spawn("run --wait");
    let asked = telegram.wait_for_message("Which greeting?");
    telegram.chat().refusals = vec![("getUpdates", 409)];
    run.wait_for_log("HTTP 409");

    telegram.press(CHAT, &asked, 0);

    run.wait().exits(DONE);
}

on_both_ledgers!(a_post_needs_the_answering_token_and_the_same_origin);
fn a_post_needs_the_answering_token_and_the_same_origin(mut s: Sandbox) {
    s.job("page = [{ command = 'cat >> \"$SCRATCH/pages\"', ui = 'https://loopctl.invalid/' }]");
    s.agent("echo \"token: $LOOPCTL_ANSWER_TOKEN.\" > env; echo 'NEEDS_HUMAN: Which?'");
    s.loopctl("ui --answer").exits(REFUSED).says("LOOPCTL_ANSWER_TOKEN");
    s.set_env("LOOPCTL_UI_TOKEN", "for-reading");
    s.set_env("LOOPCTL_ANSWER_TOKEN", "for-reading");
    s.loopctl("ui --answer").exits(REFUSED);
    s.set_env("LOOPCTL_ANSWER_TOKEN", "for-answering");
    s.loopctl("run").exits(BLOCKED);
    assert_eq!(s.read("env"), "token: .\n");
    let path = format!("/jobs/job/questions/{}", s.status()["questions"][0]["id"].as_str().unwrap());
    assert_eq!(s.pages()[0]["url"], format!("https://loopctl.invalid{path}"));
    let post = |site: &Site, path: &str, token: &str, origin: &str| {
        let headers = format!("Host: localhost\r\nAuthorization: Bearer {token}\r\n{origin}Content-Length: 11");
        let form = "Content-Type: application/x-www-form-urlencoded\r\n\r\nanswer=stop";
        site.status(&format!("POST {path}"), &format!("{headers}\r\n{form}"))
    };
    let (site, same) = (Site::start(&s, "ui --answer"), "Origin: http://localhost\r\n");

    assert_eq!(post(&Site::start(&s, "ui"), &path, "for-reading", same), 403);
    for path in [&path, "/jobs/job/stop"] {
        assert_eq!(post(&site, path, "for-reading", same), 401);
        for foreign in ["", "Origin: http://localhost:81\r\n", "Origin: null\r\n", "Sec-Fetch-Site: same-site\r\n"] {
            assert_eq!(post(&site, path, "for-answering", foreign), 403);
        }
    }
    assert_eq!(s.status()["state"], "blocked");

    assert_eq!(post(&site, &path, "for-answering", same), 303);
    assert_eq!(s.status()["state"], "stopped");
    assert_eq!(post(&site, &path, "for-answering", same), 409);
}
