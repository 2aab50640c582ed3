//! `wasi:http`. A request is gathered whole, and then is the same effect as any other.
//!
//! wasmtime's implementation keeps headers and reads responses. What would send is replaced here,
//! and a handle of one of its types then names one of ours.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use http_body_util::{BodyExt, Full};
use tenon_access::{HttpRequest, HttpResponse, Reply};
use tenon_graph::FaultKind;
use wasmtime::component::{Linker, LinkerInstance, Resource, ResourceType};
use wasmtime::{Result, StoreContextMut, bail};
use wasmtime_wasi::p2::DynOutputStream;
use wasmtime_wasi_http::p2::bindings::http::types::{self, ErrorCode, HostOutgoingRequest, Method, Scheme};
use wasmtime_wasi_http::p2::body::{HostIncomingBody, HyperIncomingBody};
use wasmtime_wasi_http::{
    Error, FieldMap, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::poll::{Readiness, Wait};
use super::streams::{Sink, Writer};
use super::{VERSION, cast, lock};
use crate::call::{Call, halt};
use crate::limits::Buffers;

const MAX_HEADER_BYTES: usize = 16 << 10;

type Store<'a> = StoreContextMut<'a, Call>;
type Future = Resource<types::FutureIncomingResponse>;
type Body = Resource<types::OutgoingBody>;
type Request = Resource<types::OutgoingRequest>;
type Arrival = Result<Resource<types::IncomingResponse>, ErrorCode>;

pub(super) type SharedExchange = Arc<Mutex<Exchange>>;

pub(super) struct Http {
    context: WasiHttpCtx,
    hooks: Hooks,
    /// By the handle of a request whose body has been taken.
    bodies: HashMap<u32, SharedExchange>,
}

/// One request, from its first byte to its response.
#[derive(Default)]
pub(super) struct Exchange {
    /// Known once the guest has handed the request over, which may be before or after its body.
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

impl Default for Http {
    fn default() -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(MAX_HEADER_BYTES);
        Self { context, hooks: Hooks, bodies: HashMap::new() }
    }
}

impl WasiHttpView for Call {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let wasi = self.wasi();
        WasiHttpCtxView { hooks: &mut wasi.http.hooks, table: &mut wasi.table, ctx: &mut wasi.http.context }
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<Call>) -> Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.instance(&format!("wasi:http/outgoing-handler@{VERSION}"))?.func_wrap(
        "handle",
        |mut store: Store, (request, options): (Request, Option<Resource<RequestOptions>>)| {
            options.map(|options| store.data_mut().wasi().table.delete(options)).transpose()?;
            Ok((store.data_mut().hand_over(request)?,))
        },
    )?;
    let mut types = linker.instance(&format!("wasi:http/types@{VERSION}"))?;
    replace_requests(&mut types)?;
    replace_bodies(&mut types)?;
    replace_futures(&mut types)
}

/// Each of many requests could hold long texts, so these are counted.
fn replace_requests(types: &mut LinkerInstance<Call>) -> Result<()> {
    let name = |part| format!("[method]outgoing-request.set-{part}");
    types.func_wrap(&name("method"), |mut store: Store, (request, method): (Request, Method)| {
        store.data().hold_text(if let Method::Other(name) = &method { Some(name) } else { None })?;
        Ok((store.data_mut().http().set_method(request, method)?,))
    })?;
    types.func_wrap(&name("authority"), |mut store: Store, (request, text): (Request, Option<String>)| {
        store.data().hold_text(text.as_ref())?;
        Ok((store.data_mut().http().set_authority(request, text)?,))
    })?;
    types.func_wrap(
        &name("path-with-query"),
        |mut store: Store, (request, text): (Request, Option<String>)| {
            store.data().hold_text(text.as_ref())?;
            Ok((store.data_mut().http().set_path_with_query(request, text)?,))
        },
    )
}

fn replace_bodies(types: &mut LinkerInstance<Call>) -> Result<()> {
    types.func_wrap("[method]outgoing-request.body", |mut store: Store, (request,): (Request,)| {
        let wasi = store.data_mut().wasi();
        if wasi.table.get_mut(&request)?.body.replace(whole(Vec::new())).is_some() {
            return Ok((Err(()),));
        }
        let exchange = Arc::new(Mutex::new(Exchange { is_body_open: true, ..Exchange::default() }));
        wasi.http.bodies.insert(request.rep(), exchange.clone());
        let body: Body = cast(&wasi.table.push(exchange)?);
        Ok((Ok(body),))
    })?;
    types.func_wrap("[method]outgoing-body.write", |mut store: Store, (body,): (Body,)| {
        let call = store.data_mut();
        let sink = call.wasi().table.get::<SharedExchange>(&cast(&body))?.clone();
        let stream: DynOutputStream = Box::new(Writer { sink, buffers: call.usage.buffers.clone() });
        Ok((Ok::<_, ()>(call.wasi().table.push(stream)?),))
    })?;
    types.func_wrap(
        "[static]outgoing-body.finish",
        |mut store: Store, (body, trailers): (Body, Option<Resource<FieldMap>>)| {
            let call = store.data_mut();
            trailers.map(|trailers| call.wasi().table.delete(trailers)).transpose()?;
            let exchange: SharedExchange = call.wasi().table.delete(cast(&body))?;
            lock(&exchange).is_body_open = false;
            call.send_if_whole(&exchange).map(|()| (Ok::<(), ErrorCode>(()),))
        },
    )?;
    types.resource("outgoing-body", ResourceType::host::<types::OutgoingBody>(), |mut store, handle| {
        let exchange: SharedExchange = store.data_mut().wasi().table.delete(Resource::new_own(handle))?;
        // To drop a body without finishing it is to call the request off.
        if let stage @ Stage::Unsent = &mut lock(&exchange).stage {
            *stage = Stage::Arrived(Err(ErrorCode::HttpProtocolError));
        }
        Ok(())
    })
}

fn replace_futures(types: &mut LinkerInstance<Call>) -> Result<()> {
    types.func_wrap(
        "[method]future-incoming-response.subscribe",
        |mut store: Store, (future,): (Future,)| {
            let exchange = store.data_mut().wasi().table.get::<SharedExchange>(&cast(&future))?.clone();
            Ok((store.data_mut().pollable(Some(Wait::Response(exchange)))?,))
        },
    )?;
    types.func_wrap_async(
        "[method]future-incoming-response.get",
        |mut store: Store, (future,): (Future,)| {
            Box::new(async move { Ok((store.data_mut().take_response(future).await?,)) })
        },
    )?;
    let future = ResourceType::host::<types::FutureIncomingResponse>();
    types.resource("future-incoming-response", future, |mut store, handle| {
        Ok(store.data_mut().wasi().table.delete::<SharedExchange>(Resource::new_own(handle)).map(drop)?)
    })
}

impl Call {
    fn hold_text(&self, text: Option<&String>) -> Result<()> {
        self.usage.buffers.add(text.map_or(0, String::len)).map_err(halt)
    }

    fn hand_over(&mut self, handle: Request) -> Result<Result<Future, ErrorCode>> {
        let wasi = self.wasi();
        let taken = wasi.http.bodies.remove(&handle.rep());
        let request = wasi.table.delete(handle)?;
        // Otherwise the entry is that of a dropped request, which had the same handle.
        let exchange = taken.filter(|_| request.body.is_some()).unwrap_or_default();
        let head = match head_of(request) {
            Ok(head) => head,
            Err(code) => return Ok(Err(code)),
        };
        self.usage.buffers.add(head.headers.iter().map(|(_, value)| value.len()).sum()).map_err(halt)?;
        lock(&exchange).head = Some(head);
        self.send_if_whole(&exchange)?;
        Ok(Ok(cast(&self.wasi().table.push(exchange)?)))
    }

    fn send_if_whole(&mut self, exchange: &SharedExchange) -> Result<()> {
        let exchange = &mut *lock(exchange);
        if exchange.is_body_open { Ok(()) } else { self.send(exchange) }
    }

    fn send(&mut self, exchange: &mut Exchange) -> Result<()> {
        if let (Stage::Unsent, Some(head)) = (&exchange.stage, exchange.head.take()) {
            let task =
                self.begin_request(HttpRequest { body: std::mem::take(&mut exchange.body), ..head })?;
            self.tasks.keep_from_next(task);
            exchange.stage = Stage::Sent(task);
        }
        Ok(())
    }

    pub(super) fn response_readiness(&mut self, exchange: &SharedExchange) -> Result<Readiness> {
        let exchange = &mut *lock(exchange);
        // Where requests are streamed, a guest that has written it all need not say so before it waits.
        if exchange.head.as_ref().and_then(promised_length) == Some(exchange.body.len()) {
            self.send(exchange)?;
        }
        Ok(match exchange.stage {
            Stage::Unsent => Readiness::Stuck,
            Stage::Sent(task) => Readiness::After(task),
            Stage::Arrived(_) | Stage::Taken => Readiness::Ready,
        })
    }

    /// Waits for the response, if the request is under way.
    pub(super) async fn receive(&mut self, exchange: &SharedExchange) -> Result<()> {
        let Stage::Sent(task) = lock(exchange).stage else { return Ok(()) };
        let arrived = match self.tasks.finish(task, &mut self.usage).await.map_err(halt)? {
            Ok(Reply::Http(response)) => Ok(response),
            Ok(Reply::Value(_)) => bail!("the journal holds no response for a request"),
            Err(fault) => {
                let code = match fault.kind {
                    FaultKind::Denied => ErrorCode::HttpRequestDenied,
                    FaultKind::OutputLimit => ErrorCode::HttpResponseBodySize(None),
                    _ => ErrorCode::InternalError(Some(fault.message.clone())),
                };
                self.withhold(fault)?;
                Err(code)
            }
        };
        lock(exchange).stage = Stage::Arrived(arrived);
        Ok(())
    }

    async fn take_response(&mut self, future: Future) -> Result<Option<Result<Arrival, ()>>> {
        let exchange = self.wasi().table.get::<SharedExchange>(&cast(&future))?.clone();
        if let Readiness::After(task) = self.response_readiness(&exchange)?
            && self
                .tasks
                .first_of(&[task], false, &*self.host, &mut self.usage)
                .await
                .map_err(halt)?
                .is_some()
        {
            self.receive(&exchange).await?;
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

impl Sink for SharedExchange {
    fn write(&mut self, bytes: &[u8], buffers: &Buffers) -> Result<()> {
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
    // The order of a map is not one to rely on, and the journal compares requests.
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let mut headers: Vec<_> =
        request.headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect();
    headers.sort_by(|left, right| left.0.cmp(&right.0));
    let url = format!("{scheme}://{authority}{}", request.path_with_query.unwrap_or_default());
    Ok(HttpRequest { method: method.to_string(), url, headers, body: Vec::new() })
}

fn promised_length(head: &HttpRequest) -> Option<usize> {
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
        body: Some(HostIncomingBody::new(whole(response.body))),
    }
}

fn whole(body: Vec<u8>) -> HyperIncomingBody {
    Full::new(Bytes::from(body)).map_err(|never| match never {}).boxed_unsync()
}

struct Hooks;

type Transfer<T> = Box<dyn std::future::Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for Hooks {
    /// Only wasmtime's own `handle` comes here, and that is replaced.
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Transfer<()>,
    ) -> Transfer<(http::Response<WasiBody>, Transfer<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}
