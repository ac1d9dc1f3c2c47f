//! A stream of bytes to another node, with or without TLS.

use std::{fmt, io};

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::{TlsAcceptor, TlsConnector, rustls};

use super::Refusal;
use super::error::Broken;
use crate::host::{self, Duplex};

/// The first byte of a TLS handshake, which no plain one starts with.
const TLS_HANDSHAKE: u8 = 0x16;
/// A fatal TLS alert. Either kind of caller can tell from it that the listener is of the other kind.
pub(super) const MISMATCH: [u8; 7] = [0x15, 3, 3, 0, 2, 2, 71];

pub(super) type Stream = Box<dyn Duplex>;

/// TLS between nodes. It keeps their traffic private; the secret still says who they are.
#[derive(Clone)]
pub struct LinkTls {
    /// Holds this node's certificate, which must name the host that the others call it by.
    pub acceptor: TlsAcceptor,
    /// Trusts the other nodes' certificates.
    pub connector: TlsConnector,
}

impl fmt::Debug for LinkTls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("LinkTls(..)")
    }
}

pub(super) async fn connect(address: &str, tls: Option<&LinkTls>) -> Result<Stream, Broken> {
    if let Some(connecting) = host::simulator().map(|simulator| simulator.connect(address)) {
        return Ok(connecting.await?);
    }
    let socket = TcpStream::connect(address).await?;
    socket.set_nodelay(true)?;
    let Some(tls) = tls else { return Ok(Box::new(socket)) };
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned()).map_err(|cause| Refusal::Tls(cause.to_string()))?;
    Ok(Box::new(tls.connector.connect(name, socket).await.map_err(blame_tls)?))
}

pub(super) async fn accept(mut socket: TcpStream, tls: Option<&LinkTls>) -> Result<Stream, Broken> {
    socket.set_nodelay(true)?;
    let mut first = [0];
    if socket.peek(&mut first).await? == 0 {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    }
    match (tls, first == [TLS_HANDSHAKE]) {
        (None, false) => Ok(Box::new(socket)),
        (Some(tls), true) => Ok(Box::new(tls.acceptor.accept(socket).await.map_err(blame_tls)?)),
        _ => {
            // Closing with bytes unread would reset the connection, and might lose the answer.
            _ = socket.try_read(&mut [0; 4096]);
            socket.write_all(&MISMATCH).await?;
            Err(Refusal::TlsOnOneSide.into())
        }
    }
}

fn blame_tls(cause: io::Error) -> Broken {
    match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::AlertReceived(rustls::AlertDescription::InsufficientSecurity)) => {
            Refusal::TlsOnOneSide.into()
        }
        Some(failure) => Refusal::Tls(failure.to_string()).into(),
        None => cause.into(),
    }
}
