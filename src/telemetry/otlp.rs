//! The OTLP exporters. They read most `OTEL_*` variables themselves; the rest are read here.

use std::sync::OnceLock;
use std::time::Duration;

use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::tonic_types::transport::{Certificate, ClientTlsConfig};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithHttpConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::Temporality;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::trace::{self, SpanData};
use tokio::runtime::Runtime;

use crate::model::loopback::is_loopback;
use crate::model::text::count;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub(super) enum Signal {
    Traces,
    Metrics,
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

impl Signal {
    /// Unlike the SDK's default, nothing goes to localhost unasked.
    pub fn is_wanted(self) -> bool {
        let asked = match variable(&format!("OTEL_{self}_EXPORTER")) {
            Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
            None => self.setting("ENDPOINT").is_some(),
        };
        asked && variable("OTEL_SDK_DISABLED").as_deref() != Some("true")
    }

    fn setting(self, name: &str) -> Option<String> {
        variable(&format!("OTEL_EXPORTER_OTLP_{self}_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    }

    /// The runtime that gRPC needs, or `None` for HTTP. It is not the command's, which ends before the last flush.
    fn grpc_runtime(self) -> Result<Option<&'static Runtime>, String> {
        static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
        let start = || tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        match self.setting("PROTOCOL").as_deref() {
            None | Some("http/protobuf") => Ok(None),
            Some("grpc") => RUNTIME.get_or_init(start).as_ref().map(Some).map_err(ToString::to_string),
            Some(other) => Err(format!("the OTLP protocol is {other}; use http/protobuf or grpc")),
        }
    }

    /// The PEM certificates that `OTEL_EXPORTER_OTLP_CERTIFICATE` names. They are trusted beside the system's.
    fn certificates(self) -> Result<Option<Vec<u8>>, String> {
        let names = [format!("OTEL_EXPORTER_OTLP_{self}_CERTIFICATE"), "OTEL_EXPORTER_OTLP_CERTIFICATE".into()];
        let file = names.iter().filter_map(std::env::var_os).find(|file| !file.is_empty());
        let read = |file| std::fs::read(&file).map_err(|error| format!("cannot read {file:?}: {error}"));
        file.map(read).transpose()
    }

    /// The exporter's own client goes through `HTTP_PROXY` even to a collector on this host, and takes no certificate.
    fn with_client<B: WithHttpConfig>(self, builder: B) -> Result<B, String> {
        let timeout = self.setting("TIMEOUT").and_then(|millis| millis.parse().ok()).map(Duration::from_millis);
        let timeout = timeout.unwrap_or(opentelemetry_otlp::OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT);
        let certificates = reqwest::Certificate::from_pem_bundle(&self.certificates()?.unwrap_or_default());
        let mut client = reqwest::blocking::Client::builder().timeout(timeout);
        client = client.tls_certs_merge(certificates.map_err(without_addresses)?);
        if self.setting("ENDPOINT").is_none_or(|endpoint| is_loopback(&endpoint)) {
            client = client.no_proxy();
        }
        // A blocking client cannot be built on a thread of an async runtime.
        let client = std::thread::spawn(move || client.build()).join().expect("building a client does not panic");
        Ok(builder.with_http_client(client.map_err(without_addresses)?))
    }

    /// Left alone, the gRPC exporter trusts no certificate at all.
    fn with_roots<B: WithTonicConfig>(self, builder: B) -> Result<B, String> {
        if self.setting("ENDPOINT").is_none_or(|endpoint| endpoint.starts_with("http://")) {
            return Ok(builder);
        }
        let certificates = self.certificates()?.map(Certificate::from_pem);
        Ok(builder.with_tls_config(ClientTlsConfig::new().with_enabled_roots().ca_certificates(certificates)))
    }
}

/// Has no instance id by default, so that one tick continues the series of the last.
pub(super) fn resource() -> Resource {
    let name = Resource::builder().build().get(&Key::new("service.name")).map(|name| name.to_string());
    let name = name.filter(|name| !name.starts_with("unknown_service")).unwrap_or_else(|| "loopctl".into());
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    Resource::builder().with_service_name(name).with_attribute(version).build()
}

/// An exporter that logs what it loses.
#[derive(Debug)]
pub(super) struct Exporter<E> {
    inner: E,
    runtime: Option<&'static Runtime>,
}

pub(super) fn span_exporter() -> Result<Exporter<SpanExporter>, String> {
    let runtime = Signal::Traces.grpc_runtime()?;
    let inner = match runtime.map(Runtime::enter) {
        Some(_entered) => Signal::Traces.with_roots(SpanExporter::builder().with_tonic())?.build(),
        None => Signal::Traces.with_client(SpanExporter::builder().with_http())?.build(),
    };
    Ok(Exporter { inner: inner.map_err(without_addresses)?, runtime })
}

pub(super) fn metric_exporter() -> Result<Exporter<MetricExporter>, String> {
    let runtime = Signal::Metrics.grpc_runtime()?;
    let inner = match runtime.map(Runtime::enter) {
        Some(_entered) => Signal::Metrics.with_roots(MetricExporter::builder().with_tonic())?.build(),
        None => Signal::Metrics.with_client(MetricExporter::builder().with_http())?.build(),
    };
    Ok(Exporter { inner: inner.map_err(without_addresses)?, runtime })
}

/// A collector's address may hold a key.
fn without_addresses(error: impl ToString) -> String {
    let text = error.to_string();
    let words: Vec<_> =
        text.split_whitespace().map(|word| if word.contains("://") { "(address)" } else { word }).collect();
    words.join(" ")
}

impl<E> Exporter<E> {
    /// Called on the SDK's own threads, which may block.
    async fn send(&self, what: String, export: impl Future<Output = OTelSdkResult>) -> OTelSdkResult {
        let sent = match self.runtime {
            Some(runtime) => runtime.block_on(export),
            None => export.await,
        };
        sent.inspect_err(|error| tracing::warn!("could not export {what}: {}", without_addresses(error)))
    }
}

impl trace::SpanExporter for Exporter<SpanExporter> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        super::queue::note_taken(batch.len());
        self.send(count(batch.len(), "span"), self.inner.export(batch)).await
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}

impl PushMetricExporter for Exporter<MetricExporter> {
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        self.send("the metrics".into(), self.inner.export(metrics)).await
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.inner.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.inner.shutdown_with_timeout(timeout)
    }

    /// The totals are the ledger's. As deltas, every tick would add the whole of them again.
    fn temporality(&self) -> Temporality {
        Temporality::Cumulative
    }
}
