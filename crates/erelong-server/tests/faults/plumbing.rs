//! What tests of several servers need of tokio.

use tokio::net::TcpSocket;

/// A port that only a listener which asks for it by number can take.
pub fn reserve() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    socket
}

/// Makes a call of the library from a test that is not async.
pub fn call<T>(call: impl IntoFuture<Output = T>) -> T {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> =
        std::sync::LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(call.into_future())
}
