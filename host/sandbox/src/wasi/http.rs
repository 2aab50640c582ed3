//! `wasi:http`. The host buffers a whole request, and then sends it as an ordinary HTTP effect.
//!
//! wasmtime's implementation still stores headers and reads responses. The functions that would send are
//! replaced here, and their handles have wasmtime's types but refer to Tenon's values.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use http_body_util::{BodyExt, Full};
use tenon_access::{HttpRequest, HttpResponse, Reply};
use tenon_base::FaultKind;
use wasmtime::component::{Linker, LinkerInstance, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut, bail};
use wasmtime_wasi::p2::DynOutputStream;
use wasmtime_wasi_http::p2::bindings::http::types::{self, ErrorCode, HostOutgoingRequest, Method, Scheme};
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HyperIncomingBody};
use wasmtime_wasi_http::{
    Error, FieldMap, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::poll::{Readiness, Wait};
use super::streams::{Sink, SinkStream};
use super::{VERSION, cast, lock};
use crate::instance_state::{InstanceState, halt};
use crate::limits::BufferCounter;

const MAX_HEADER_BYTES: usize = 16 << 10;

type GuestStore<'a> = StoreContextMut<'a, InstanceState>;
type Future = Resource<types::FutureIncomingResponse>;
type BodyHandle = Resource<types::OutgoingBody>;
type RequestHandle = Resource<types::OutgoingRequest>;
type ResponseResult = Result<Resource<types::IncomingResponse>, ErrorCode>;

pub(super) type SharedRequest = Arc<Mutex<PendingRequest>>;

pub(super) struct HttpState {
    context: WasiHttpCtx,
    hooks: Hooks,
    /// The exchange of each request whose body the guest has taken, keyed by the request's handle.
    bodies: HashMap<u32, SharedRequest>,
}

/// One request, from its first byte to its response.
#[derive(Default)]
pub(super) struct PendingRequest {
    /// The request, once the guest has submitted it. That may be before or after it writes the body.
    head: Option<HttpRequest>,
    body: Vec<u8>,
    is_body_open: bool,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Unsent,
    Sent(u32),
    Arrived(Result<HttpResponse, ErrorCode>),
    Taken,
}

impl Default for HttpState {
    fn default() -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADER_BYTES);
        Self { context, hooks: Hooks, bodies: HashMap::new() }
    }
}

impl WasiHttpView for InstanceState {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let wasi = self.wasi();
        WasiHttpCtxView { hooks: &mut wasi.http.hooks, table: &mut wasi.table, ctx: &mut wasi.http.context }
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<InstanceState>) -> Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.instance(&format!("wasi:http/outgoing-handler@{VERSION}"))?.func_wrap(
        "handle",
        |mut store: GuestStore, (request, options): (RequestHandle, Option<Resource<RequestOptions>>)| {
            options.map(|options| store.data_mut().wasi().table.delete(options)).transpose()?;
            Ok((store.data_mut().submit_request(request)?,))
        },
    )?;
    let mut types = linker.instance(&format!("wasi:http/types@{VERSION}"))?;
    replace_requests(&mut types)?;
    replace_bodies(&mut types)?;
    replace_futures(&mut types)
}

/// Counts the strings of requests, because a guest could fill many requests with long strings.
fn replace_requests(types: &mut LinkerInstance<InstanceState>) -> Result<()> {
    let name = |part| format!("[method]outgoing-request.set-{part}");
    types.func_wrap(
        &name("method"),
        |mut store: GuestStore, (request, method): (RequestHandle, Method)| {
            store.data().count_text(if let Method::Other(name) = &method { Some(name) } else { None })?;
            Ok((store.data_mut().http().set_method(request, method)?,))
        },
    )?;
    types.func_wrap(
        &name("authority"),
        |mut store: GuestStore, (request, text): (RequestHandle, Option<String>)| {
            store.data().count_text(text.as_ref())?;
            Ok((store.data_mut().http().set_authority(request, text)?,))
        },
    )?;
    types.func_wrap(
        &name("path-with-query"),
        |mut store: GuestStore, (request, text): (RequestHandle, Option<String>)| {
            store.data().count_text(text.as_ref())?;
            Ok((store.data_mut().http().set_path_with_query(request, text)?,))
        },
    )
}

fn replace_bodies(types: &mut LinkerInstance<InstanceState>) -> Result<()> {
    types.func_wrap(
        "[method]outgoing-request.body",
        |mut store: GuestStore, (request,): (RequestHandle,)| {
            let wasi = store.data_mut().wasi();
            if wasi.table.get_mut(&request)?.body.replace(buffered_body(Vec::new())).is_some() {
                return Ok((Err(()),));
            }
            let exchange =
                Arc::new(Mutex::new(PendingRequest { is_body_open: true, ..PendingRequest::default() }));
            wasi.http.bodies.insert(request.rep(), exchange.clone());
            let body: BodyHandle = cast(&wasi.table.push(exchange)?);
            Ok((Ok(body),))
        },
    )?;
    types.func_wrap("[method]outgoing-body.write", |mut store: GuestStore, (body,): (BodyHandle,)| {
        let call = store.data_mut();
        let sink = call.wasi().table.get::<SharedRequest>(&cast(&body))?.clone();
        let stream: DynOutputStream = Box::new(SinkStream { sink, buffers: call.usage.buffers.clone() });
        Ok((Ok::<_, ()>(call.wasi().table.push(stream)?),))
    })?;
    types.func_wrap(
        "[static]outgoing-body.finish",
        |mut store: GuestStore, (body, trailers): (BodyHandle, Option<Resource<FieldMap>>)| {
            let call = store.data_mut();
            trailers.map(|trailers| call.wasi().table.delete(trailers)).transpose()?;
            let exchange: SharedRequest = call.wasi().table.delete(cast(&body))?;
            lock(&exchange).is_body_open = false;
            call.send_if_complete(&exchange).map(|()| (Ok::<(), ErrorCode>(()),))
        },
    )?;
    types.resource("outgoing-body", ResourceType::host::<types::OutgoingBody>(), |mut store, handle| {
        let exchange: SharedRequest = store.data_mut().wasi().table.delete(Resource::new_own(handle))?;
        // Dropping an unfinished body cancels the request.
        if let stage @ Stage::Unsent = &mut lock(&exchange).stage {
            *stage = Stage::Arrived(Err(ErrorCode::HttpProtocolError));
        }
        Ok(())
    })
}

fn replace_futures(types: &mut LinkerInstance<InstanceState>) -> Result<()> {
    types.func_wrap(
        "[method]future-incoming-response.subscribe",
        |mut store: GuestStore, (future,): (Future,)| {
            let exchange = store.data_mut().wasi().table.get::<SharedRequest>(&cast(&future))?.clone();
            Ok((store.data_mut().pollable(Some(Wait::Response(exchange)))?,))
        },
    )?;
    types.func_wrap_async(
        "[method]future-incoming-response.get",
        |mut store: GuestStore, (future,): (Future,)| {
            Box::new(async move { Ok((store.data_mut().take_response(future).await?,)) })
        },
    )?;
    let future = ResourceType::host::<types::FutureIncomingResponse>();
    types.resource("future-incoming-response", future, |mut store, handle| {
        Ok(store.data_mut().wasi().table.delete::<SharedRequest>(Resource::new_own(handle)).map(drop)?)
    })
}

impl InstanceState {
    fn count_text(&self, text: Option<&String>) -> Result<()> {
        self.usage.buffers.add(text.map_or(0, String::len)).map_err(halt)
    }

    fn submit_request(&mut self, handle: RequestHandle) -> Result<Result<Future, ErrorCode>> {
        let wasi = self.wasi();
        let taken = wasi.http.bodies.remove(&handle.rep());
        let request = wasi.table.delete(handle)?;
        // If this request has no body, the entry belongs to a dropped request that had the same handle.
        let exchange = taken.filter(|_| request.body.is_some()).unwrap_or_default();
        let head = match head_of(request) {
            Ok(head) => head,
            Err(code) => return Ok(Err(code)),
        };
        self.usage.buffers.add(head.headers.iter().map(|(_, value)| value.len()).sum()).map_err(halt)?;
        lock(&exchange).head = Some(head);
        self.send_if_complete(&exchange)?;
        Ok(Ok(cast(&self.wasi().table.push(exchange)?)))
    }

    fn send_if_complete(&mut self, exchange: &SharedRequest) -> Result<()> {
        let exchange = &mut *lock(exchange);
        if exchange.is_body_open { Ok(()) } else { self.send(exchange) }
    }

    fn send(&mut self, exchange: &mut PendingRequest) -> Result<()> {
        if let (Stage::Unsent, Some(head)) = (&exchange.stage, exchange.head.take()) {
            let task =
                self.begin_request(HttpRequest { body: std::mem::take(&mut exchange.body), ..head })?;
            self.tasks.hide_from_next(task);
            exchange.stage = Stage::Sent(task);
        }
        Ok(())
    }

    pub(super) fn response_readiness(&mut self, exchange: &SharedRequest) -> Result<Readiness> {
        let exchange = &mut *lock(exchange);
        // Other hosts stream requests, so a guest may wait without finishing a body that is complete.
        if exchange.head.as_ref().and_then(declared_length) == Some(exchange.body.len()) {
            self.send(exchange)?;
        }
        Ok(match exchange.stage {
            Stage::Unsent => Readiness::Stuck,
            Stage::Sent(task) => Readiness::After(task),
            Stage::Arrived(_) | Stage::Taken => Readiness::Ready,
        })
    }

    /// Waits for the response, if the request is under way.
    pub(super) async fn receive(&mut self, exchange: &SharedRequest) -> Result<()> {
        let Stage::Sent(task) = lock(exchange).stage else { return Ok(()) };
        let arrived = match self.tasks.finish(task, &mut self.usage).await.map_err(halt)? {
            Ok(Reply::Http(response)) => Ok(response),
            Ok(_) => bail!("the journal holds no response for a request"),
            Err(fault) => {
                let code = match fault.kind {
                    FaultKind::Denied => ErrorCode::HttpRequestDenied,
                    FaultKind::OutputLimit => ErrorCode::HttpResponseBodySize(None),
                    _ => ErrorCode::InternalError(Some(fault.to_string())),
                };
                self.record_hidden_fault(fault)?;
                Err(code)
            }
        };
        lock(exchange).stage = Stage::Arrived(arrived);
        Ok(())
    }

    async fn take_response(&mut self, future: Future) -> Result<Option<Result<ResponseResult, ()>>> {
        let exchange = self.wasi().table.get::<SharedRequest>(&cast(&future))?.clone();
        if let Readiness::After(task) = self.response_readiness(&exchange)? {
            let completed = self.tasks.first_of(&[task], false, &*self.host, &mut self.usage).await;
            if completed.map_err(halt)?.is_some() {
                self.receive(&exchange).await?;
            }
        }
        let stage = &mut lock(&exchange).stage;
        if matches!(stage, Stage::Unsent | Stage::Sent(_)) {
            return Ok(None);
        }
        Ok(Some(match std::mem::replace(stage, Stage::Taken) {
            Stage::Arrived(Ok(response)) => Ok(Ok(self.wasi().table.push(incoming(response))?)),
            Stage::Arrived(Err(code)) => Ok(Err(code)),
            _ => Err(()),
        }))
    }
}

impl Sink for SharedRequest {
    fn write(&mut self, bytes: &[u8], buffers: &BufferCounter) -> Result<()> {
        buffers.add(bytes.len()).map_err(halt)?;
        lock(self).body.extend_from_slice(bytes);
        Ok(())
    }
}

fn head_of(request: types::OutgoingRequest) -> Result<HttpRequest, ErrorCode> {
    let method: http::Method = request.method.try_into().map_err(|_| ErrorCode::HttpRequestMethodInvalid)?;
    let scheme = match &request.scheme {
        Some(Scheme::Http) => "http",
        Some(Scheme::Https) | None => "https",
        Some(Scheme::Other(scheme)) => scheme,
    };
    let authority = request.authority.ok_or(ErrorCode::HttpRequestUriInvalid)?;
    // The headers are sorted, because the journal compares requests and a map's order is not stable.
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let mut headers: Vec<_> =
        request.headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect();
    headers.sort_by(|left, right| left.0.cmp(&right.0));
    let url = format!("{scheme}://{authority}{}", request.path_with_query.unwrap_or_default());
    Ok(HttpRequest { method: method.to_string(), url, headers, ..HttpRequest::default() })
}

fn declared_length(head: &HttpRequest) -> Option<usize> {
    let declared = head.headers.iter().find(|(name, _)| name == "content-length");
    declared.and_then(|(_, length)| length.parse().ok()).or(head.is_safe().then_some(0))
}

fn incoming(response: HttpResponse) -> types::IncomingResponse {
    let mut headers = http::HeaderMap::new();
    for (name, value) in response.headers {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            headers.append(name, value);
        }
    }
    types::IncomingResponse {
        status: response.status,
        headers: FieldMap::new_immutable(&mut Hooks, headers),
        body: Some(HostIncomingBody::new(buffered_body(response.body))),
    }
}

fn buffered_body(body: Vec<u8>) -> HyperIncomingBody {
    Full::new(Bytes::from(body)).map_err(|never| match never {}).boxed_unsync()
}

struct Hooks;

type HookFuture<T> = Box<dyn std::future::Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// Only wasmtime's own `handle` calls this hook, and Tenon replaces that function.
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: HookFuture<()>,
    ) -> HookFuture<(http::Response<WasiBody>, HookFuture<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}
