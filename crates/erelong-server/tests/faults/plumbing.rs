//! The library, for tests that are not async.

/// Makes a call of the library from a test that is not async.
pub fn call<T>(call: impl IntoFuture<Output = T>) -> T {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> =
        std::sync::LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(call.into_future())
}
