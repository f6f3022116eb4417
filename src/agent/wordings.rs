//! What the CLIs and their providers say when they refuse a run, and the outcome that follows from it.
//!
//! To teach loopctl a message, add a phrase here and the message to `tests/wordings.rs`. A phrase is a regular
//! expression in which letter case and white space do not count, and `~` stands for a space, an underscore or a hyphen.

use crate::model::agents::Outcome::{self, Failed, Fatal, Limited, Transient};

/// The first row with a phrase that matches decides, so the exceptions to a row stand above it.
pub const WORDINGS: &[(Outcome, &[&str])] = &[
    // The project's own database, which the agent may be able to mend.
    (Failed, &["password~authentication~failed~for~user", r"\b(django|sqlalchemy|psycopg2?)\.[a-z.]+Error"]),
    // A "rate limit" that lasts for hours is a plan's limit.
    (Limited, &[r"rate~limit.*again~in~\d+~(hours?|days?)", r"free~models~per~day", "FreeUsageLimitError"]),
    // These resemble a usage limit or an expired login, but are temporary.
    (
        Transient,
        &[
            "not~your~usage~limit",
            "(hit|reached)~your~rate~limit",
            "another~.{0,20}process~is~refreshing",
            r"refresh.{0,60}(connection~|timed~out|network~error|error~sending~request|rate~limited)",
        ],
    ),
    // A limit that no reset will lift.
    (Fatal, &[r"usage~limit~is~set~to~\$0", "out~of~usage.{0,8}add~funds"]),
    // A plan's usage limit, or a cap on spending.
    (
        Limited,
        &[
            "usage~limit",
            r"\blimit~reached\W{1,6}resets?\b",
            r"(hit|reached)~your~([a-z0-9'’.-]+~){0,3}(limit|cap|budget)\b",
            r"(hour|hourly|daily|weekly|monthly|session)~(rate~)?(limit|quota)",
            r"spend(ing)?~(limit|cap)\b",
            "exceeds~your~group.s~budget",
            r"out~of~(extra~)?usage\b",
            "exhausted~your",
            "(limit|quota)~will~reset",
            "exceed~your~account.s~rate~limit",
            "TerminalQuotaError",
            "quota~exceeded.*requests~per~day",
            "free~(usage|tier~quota)~exceeded",
            "you~have~no~quota",
            "quota~exceeded..upgrade~to~increase",
        ],
    ),
    // Google reports a per-minute limit in the words that OpenAI uses for a lack of credit, but adds when to retry.
    (Transient, &[r"quota(?s:.*)retry~(in|after)~\d", "RetryableQuotaError", "resource~(has~been~)?exhausted"]),
    // A key or a login.
    (
        Fatal,
        &[
            r"\b(invalid|incorrect|missing|no|bad|expired|revoked)~(x-)?(api~?key|credentials?|(auth|access|bearer)~token)",
            r"api~?key.{0,40}\b(invalid|not~valid|missing|not~set|not~found|required|expired|revoked)",
            r"(missing|specify|set)\b.{0,40}_API_KEY",
            "not~(logged|signed)~in",
            "run~/login",
            r"(log|sign)(ging|ing)?~?in~again",
            r"failed~to~(authenticate|log~?in|sign~in)\b",
            "authentication~?(error|failed|required)",
            "invalid~auth",
            "unauthenticated",
            "(oauth~(token|session)|login|credentials).{0,20}(expired|revoked)",
            "token~could~not~be~refreshed",
            "token~refresh~failed:~40[01]",
            "login~is~required",
            "no~auth(~type~is~selected|entication~information)",
        ],
    ),
    // Money.
    (
        Fatal,
        &[
            "credit~balance",
            "insufficient~(quota|credits?|balance|funds)",
            "out~of~credits",
            "no~credits?~(remaining|left)",
            "add~credits~to~continue",
            "requires?~(paid|more)~credits",
            "(include~usage~credits|usage~credits~required)",
            "payment~required",
            "no~payment~method",
            "plan~and~billing",
            "billing~error",
        ],
    ),
    // What the account, its organisation or its region does not allow.
    (
        Fatal,
        &[
            "IneligibleTier",
            "account~(is~not~eligible|is~on~hold|does~not~have~access)",
            "(organization|usage~allocation)~has~(been~)?disabled",
            "not~allowed~for~this~organization",
            "no~such~organization",
            "must~be~a~named~user",
            "location~is~not~supported",
            "not~authorized~to~use~this",
            "denied~by~copilot~policy",
            "chatgpt~plan,~upgrade",
            "requires~a~subscription",
        ],
    ),
    // A model, or a version of the CLI, that cannot be used.
    (
        Fatal,
        &[
            "model~?not~?found",
            r"\bmodel~([^a-z\x20][^\x20]+~)?(does~not~exist|not~found)",
            "issue~with~the~selected~model",
            "cannot~use~this~model",
            "model~is~not~supported",
            "no~model~available",
            "not~available~with~the~.{0,20}plan",
            "does~not~support~this~model",
            "requires~a~newer~version~of~(codex|ollama)",
            "claude~code~version.{0,20}below~the~minimum",
            "pull~model~manifest:~file~does~not~exist",
            "model~requires~more~system~memory",
        ],
    ),
    // Congestion.
    (
        Transient,
        &[
            r"rate~?limit(\b|s\b|ed|ing|~?error|~?exceeded)",
            "too~many~requests",
            "overloaded",
            "at~capacity",
            "no~capacity~available",
            "high~demand",
            "experiencing~high~load",
            "throttl(ed|ing)",
            "service~?unavailable",
            "temporarily~unavailable",
            "internal~?server~?error",
            "bad~gateway",
            "gateway~time",
            "transient~api~error",
        ],
    ),
    // The network.
    (
        Transient,
        &[
            "request~timed~out",
            "stream~(disconnected|idle~timeout)",
            "(error|lost|stalled)~mid~(response|stream)",
            "no~response~from~api",
            "connection~?(refused|reset|dropped|failed|error|(was~)?closed|timed~out)",
            "(cannot|could~not|unable~to)~connect",
            "can.t~reach~the~api",
            r"\bE(CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN)\b",
            "fetch~failed",
            "socket~hang~up",
            "network~(error|is~unreachable)",
            "waiting~for~network",
            "could~not~resolve~host",
            "failure~in~name~resolution",
            "i/o~timeout",
            "max~retries~exceeded",
        ],
    ),
];

/// How test runners begin a line about a test, whose name or values may hold any of those phrases.
pub const TEST_RESULTS: &[&str] = &[
    r"(FAILED|ERROR|PASSED)~[^\x20]+(::|\.py\b)",
    r"test~[^\x20]+~\.\.\.",
    r"thread~'[^']*tests?::",
    r"---~FAIL:",
    r"(?-i:FAIL|PASS)\b",
    r"(not~)?ok~\d+\b",
    "[✕✖✗×●✘❯]",
    r"rspec~\./",
    "(left|right|expected|received):",
    "(error:~)?expected~",
    r"(E\x20+)?(AssertionError|assert(ion)?\b)",
];

/// Names from the project's code, which say nothing of a provider wherever they stand.
pub const CODE_NAMES: &[&str] = &[
    r"\btest_[a-z0-9_]+",
    r"\b(?-i:Test[A-Z])[a-z0-9_/]+",
    r"[a-z0-9_./-]+\.(py|rs|go|rb|java|[cm]?[jt]sx?)\b(::[^\x20]+)?",
];
