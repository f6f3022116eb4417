//! Who may see the pages, and who may answer on them.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::model::text::one_line;

pub const TOKEN_VARIABLE: &str = "LOOPCTL_UI_TOKEN";
pub const ANSWER_TOKEN_VARIABLE: &str = "LOOPCTL_ANSWER_TOKEN";

/// A token's hash, so that the time a comparison takes tells nothing of the token.
#[derive(Clone, PartialEq)]
pub struct Token(Arc<[u8]>);

impl Token {
    pub fn new(token: Option<&str>) -> Option<Self> {
        token
            .map(str::trim)
            .filter(|token| !token.is_empty())
            .map(|token| Self(Sha256::digest(token).as_slice().into()))
    }

    fn is_in(&self, headers: &HeaderMap) -> bool {
        credentials_in(headers).is_some_and(|(_, token)| Self::new(Some(&token)).as_ref() == Some(self))
    }

    /// Gives who is answering, or why they may not.
    pub(super) fn answerer(&self, headers: &HeaderMap) -> Result<String, Box<Response>> {
        if !is_same_origin(headers) {
            return Err(Box::new(
                (StatusCode::FORBIDDEN, "An answer has to come from loopctl's own page.\n").into_response(),
            ));
        }
        if !self.is_in(headers) {
            return Err(Box::new(challenge("loopctl answers", "An answer needs the token for answering")));
        }
        let user = credentials_in(headers).map(|(user, _)| one_line(&user, 40)).filter(|user| !user.is_empty());
        Ok(format!("{} on the web page", user.as_deref().unwrap_or("someone")))
    }
}

/// A browser sends its password with any site's form, so the password alone shows nothing.
fn is_same_origin(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).and_then(|value: &header::HeaderValue| value.to_str().ok());
    match text("sec-fetch-site") {
        Some(site) => site == "same-origin",
        // Over plain HTTP off loopback, browsers send only this one.
        None => text("origin")
            .and_then(|origin| origin.split_once("://"))
            .is_some_and(|(_, host)| Some(host) == text("host")),
    }
}

fn challenge(realm: &str, need: &str) -> Response {
    let challenge = [(header::WWW_AUTHENTICATE, format!(r#"Basic realm="{realm}", charset="UTF-8""#))];
    let advice = format!("{need}: as the password, with any user name, or as a bearer token.\n");
    (StatusCode::UNAUTHORIZED, challenge, advice).into_response()
}

#[derive(Clone)]
pub enum AccessPolicy {
    Open,
    /// Any of these.
    Tokens(Vec<Token>),
    /// Off loopback without a token.
    Denied,
}

impl AccessPolicy {
    /// Whoever may answer may also read.
    pub fn new(address: IpAddr, reading: Option<Token>, answering: Option<Token>) -> Self {
        match (reading, answering) {
            (None, _) if is_loopback(address) => Self::Open,
            (None, None) => Self::Denied,
            (reading, answering) => Self::Tokens(reading.into_iter().chain(answering).collect()),
        }
    }

    fn refusal(&self, headers: &HeaderMap) -> Option<Response> {
        match self {
            Self::Open => None,
            Self::Tokens(tokens) if tokens.iter().any(|token| token.is_in(headers)) => None,
            Self::Tokens(_) => Some(challenge("loopctl", "These pages need the token")),
            Self::Denied => {
                let advice = format!("Off loopback the pages need a token. Start loopctl with {TOKEN_VARIABLE} set.\n");
                Some((StatusCode::FORBIDDEN, advice).into_response())
            }
        }
    }
}

pub(super) fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// A browser asks for Basic credentials by itself, which keeps the token out of addresses and cookies.
fn credentials_in(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, credentials) = str::from_utf8(headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some((String::new(), credentials.trim().to_owned())),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(credentials.trim()).ok()?).ok()?;
            pair.split_once(':').map(|(user, token)| (user.to_owned(), token.to_owned()))
        }
        _ => None,
    }
}

pub(super) async fn require_token(State(policy): State<AccessPolicy>, request: Request, next: Next) -> Response {
    match policy.refusal(request.headers()) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

/// A web site can point its own name at loopback and then read what answers there, but it cannot forge `Host`.
pub(super) async fn require_local_host(request: Request, next: Next) -> Response {
    if request.headers().get_all(header::HOST).iter().all(|host| names_loopback(host.as_bytes())) {
        return next.run(request).await;
    }
    let advice = "loopctl listens on loopback, so it answers only to localhost or a loopback address in Host.\n";
    (StatusCode::FORBIDDEN, advice).into_response()
}

fn names_loopback(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains(&b'@') && (name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(is_loopback))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_loopback_nobody_passes_without_a_token() {
        let status = |address: &str, token| {
            AccessPolicy::new(address.parse().unwrap(), Token::new(token), None)
                .refusal(&HeaderMap::new())
                .map(|refusal| refusal.status())
        };
        for address in ["0.0.0.0", "::", "192.0.2.1"] {
            assert_eq!(status(address, None), Some(StatusCode::FORBIDDEN));
            assert_eq!(status(address, Some(" ")), Some(StatusCode::FORBIDDEN));
            assert_eq!(status(address, Some("secret")), Some(StatusCode::UNAUTHORIZED));
        }
        assert_eq!(status("::1", None), None);
    }

    #[test]
    fn only_loopback_names_are_local() {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:7", "127.8.0.1", "[::1]:7"] {
            assert!(names_loopback(host.as_bytes()), "{host}");
        }
        for host in ["", "example.org", "localhost.example.org", "127.0.0.1.example.org", "a@localhost", "0.0.0.0"] {
            assert!(!names_loopback(host.as_bytes()), "{host}");
        }
    }
}
