//! The listening socket, and which routes answer on it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use axum::Router;
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::Response;
use tokio::net::TcpListener;

use super::access::{self, AccessPolicy};
use super::{WebState, health, metrics, pages};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, a form would not say which origin it is from.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// `HOST:PORT`, or a port alone, which means loopback.
pub fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "expected a port or HOST:PORT, such as 8080, 127.0.0.1:8080 or 0.0.0.0:8080".into())
}

pub struct Listener {
    socket: TcpListener,
    on_loopback: bool,
}

impl Listener {
    pub async fn bind(address: SocketAddr) -> io::Result<Self> {
        let explain = |error| io::Error::other(format!("cannot listen on {address}: {error}; choose another --listen"));
        let socket = TcpListener::bind(address).await.map_err(explain)?;
        tracing::info!("listening on http://{}", socket.local_addr()?);
        Ok(Self { socket, on_loopback: access::is_loopback(address.ip()) })
    }

    /// Answers until the process ends, so that a draining daemon can still be watched.
    pub async fn serve(self, web: WebState, policy: AccessPolicy) -> io::Result<()> {
        let pages = pages::routes(&web).layer(from_fn_with_state(policy, access::require_token));
        let mut routes = Router::new().merge(health::routes(&web)).merge(metrics::routes(&web)).merge(pages);
        if self.on_loopback {
            routes = routes.layer(from_fn(access::require_local_host));
        }
        axum::serve(self.socket, routes.layer(map_response(harden))).await
    }
}

async fn harden(mut response: Response) -> Response {
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
