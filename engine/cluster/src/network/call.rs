//! Typed calls: a value goes to another node as MessagePack over gRPC, and a reply or an error comes back.

use std::collections::HashMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, Bytes};
use futures::FutureExt;
use futures::future::BoxFuture;
use oribi_types::{Error, Result, error};
use parking_lot::RwLock;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::body::Body;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::codegen::{Service, http};
use tonic::server::{NamedService, UnaryService};
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

use super::trust::is_other_secret;
use crate::wire::{decode, encode};

const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// A request that one node makes of another.
pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

/// The gRPC service that answers every [`Call`].
#[derive(Clone, Default)]
pub(super) struct Handlers(Arc<RwLock<HashMap<&'static str, Handler>>>);

#[derive(Clone)]
struct Handler(Arc<dyn Fn(Bytes) -> BoxFuture<'static, Result<Bytes>> + Send + Sync>);

pub(super) async fn send<C: Call>(channel: Channel, address: &str, call: &C) -> Result<C::Reply> {
    let path = format!("/{}/{}", Handlers::NAME, C::NAME).parse().map_err(Error::internal)?;
    let mut client = tonic::client::Grpc::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES);
    client.ready().await.map_err(|cause| unreachable(address, &cause))?;
    let reply = client.unary(Request::new(encode(call)?), path, Verbatim).await;
    decode::<Result<C::Reply>>(reply.map_err(|cause| unreachable(address, &cause))?.get_ref())?
}

fn unreachable(address: &str, failure: &(dyn std::error::Error + 'static)) -> Error {
    let causes = || std::iter::successors(Some(failure), |&cause| cause.source());
    if causes().any(is_other_secret) {
        return error!(InvalidPassword, "the node at {address} has a different ORIBI_CLUSTER_SECRET");
    }
    error!(SystemError, "could not reach the node at {address}: {}", causes().last().unwrap_or(failure))
}

impl Handlers {
    pub fn add<C: Call, F>(&self, handler: impl Fn(C) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        let erased = move |request: Bytes| {
            let handler = handler.clone();
            let work = async move {
                let call = decode(&request)?;
                handler(call).await
            };
            let panicked = |_| Err(Error::internal(format_args!("the call {} panicked", C::NAME)));
            AssertUnwindSafe(work).catch_unwind().map(move |reply| encode(&reply.unwrap_or_else(panicked))).boxed()
        };
        self.0.write().insert(C::NAME, Handler(Arc::new(erased)));
    }
}

impl NamedService for Handlers {
    const NAME: &str = "oribi.Node";
}

impl Service<http::Request<Body>> for Handlers {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let name = request.uri().path().rsplit('/').next().unwrap_or_default();
        let handler = self.0.read().get(name).cloned();
        Box::pin(async move {
            let Some(handler) = handler else { return Ok(Status::unimplemented("no such call").into_http()) };
            let mut server = tonic::server::Grpc::new(Verbatim).max_decoding_message_size(MAX_MESSAGE_BYTES);
            Ok(server.unary(handler, request).await)
        })
    }
}

impl UnaryService<Bytes> for Handler {
    type Response = Bytes;
    type Future = BoxFuture<'static, Result<Response<Bytes>, Status>>;

    fn call(&mut self, request: Request<Bytes>) -> Self::Future {
        let reply = self.0(request.into_inner());
        Box::pin(async { reply.await.map(Response::new).map_err(|error| Status::internal(error.to_string())) })
    }
}

/// Carries bytes as they are.
struct Verbatim;

impl Codec for Verbatim {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Verbatim;
    type Decoder = Verbatim;

    fn encoder(&mut self) -> Verbatim {
        Verbatim
    }

    fn decoder(&mut self) -> Verbatim {
        Verbatim
    }
}

impl Encoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put(item);
        Ok(())
    }
}

impl Decoder for Verbatim {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
