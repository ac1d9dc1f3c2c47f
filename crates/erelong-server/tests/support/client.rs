//! Just enough blocking HTTP/1.1.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use super::PATIENCE;

/// Makes each request on a connection of its own.
#[derive(Clone)]
pub struct Client {
    address: SocketAddr,
    headers: String,
}

impl Client {
    /// A client with no key.
    pub fn new(address: SocketAddr) -> Self {
        Self { address, headers: String::new() }
    }

    /// A client that also sends this header.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        Self { address: self.address, headers: format!("{}{name}: {value}\r\n", self.headers) }
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with_header("Authorization", &format!("Bearer {key}"))
    }

    /// A connection to keep, or to misbehave on.
    pub fn connect(&self) -> io::Result<Connection> {
        let stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Connection { stream: BufReader::new(stream), headers: self.headers.clone() })
    }

    pub fn try_request(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> io::Result<Response> {
        self.connect()?.request(method, path, body)
    }

    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.try_request(method, path, body).expect("the server answers")
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path, "")
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Response {
        self.request("DELETE", path, "")
    }

    /// `body` is JSON, as text or as a `Value`.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Response {
        self.request("POST", path, body.to_string())
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: impl ToString) -> Response {
        self.request("PATCH", path, body.to_string())
    }
}

/// One connection.
pub struct Connection {
    stream: BufReader<TcpStream>,
    headers: String,
}

impl Connection {
    pub fn request(&mut self, method: &str, path: &str, body: impl AsRef<[u8]>) -> io::Result<Response> {
        self.send(method, path, body)?;
        self.receive()
    }

    /// Sends a whole request, and does not wait for the answer.
    pub fn send(&mut self, method: &str, path: &str, body: impl AsRef<[u8]>) -> io::Result<()> {
        let head = self.head(method, path, &format!("Content-Length: {}", body.as_ref().len()));
        self.write([head.as_bytes(), body.as_ref()].concat())
    }

    /// Sends a request up to its body, with these last headers.
    pub fn send_head(&mut self, method: &str, path: &str, framing: &str) -> io::Result<()> {
        self.write(self.head(method, path, framing))
    }

    fn head(&self, method: &str, path: &str, framing: &str) -> String {
        format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\n{}{framing}\r\n\r\n", self.headers)
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes.as_ref())
    }

    /// Reads the next response.
    pub fn receive(&mut self) -> io::Result<Response> {
        let mut response = self.receive_head()?;
        response.body.resize(response.header("content-length").map_or(0, |length| length.parse().unwrap()), 0);
        self.stream.read_exact(&mut response.body)?;
        Ok(response)
    }

    /// Reads the next response up to its body.
    pub fn receive_head(&mut self) -> io::Result<Response> {
        let status = self.line()?.split(' ').nth(1).unwrap().parse().unwrap();
        let mut headers = Vec::new();
        while let Some((name, value)) = self.line()?.split_once(':') {
            headers.push((name.to_ascii_lowercase(), value.trim().into()));
        }
        Ok(Response { status, headers, body: Vec::new() })
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.stream.read_line(&mut line)?;
        if line.ends_with('\n') { Ok(line) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    /// Waits until the server closes the connection, and returns what it sent first.
    #[track_caller]
    pub fn read_until_closed(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        if let Err(cause) = self.stream.read_to_end(&mut rest) {
            assert_eq!(cause.kind(), ErrorKind::ConnectionReset, "the server kept the connection open");
        }
        rest
    }

    pub fn socket(&self) -> &TcpStream {
        self.stream.get_ref()
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    /// A header, by its lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("the body is JSON")
    }

    /// The JSON of a response that must be a 200.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!((self.status, self.header("content-type")), (200, Some("application/json")), "{self:?}");
        self.json()
    }

    /// The `detail` of a response that must be a problem document with this status and code.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.header("content-type")), (status, Some("application/problem+json")), "{self:?}");
        let document = self.json();
        assert!(document["status"] == status && document["code"] == code && document["title"].is_string(), "{self:?}");
        assert_eq!(self.header("retry-after").is_some(), matches!(status, 429 | 503), "{self:?}");
        assert_eq!(self.header("www-authenticate").is_some(), status == 401, "{self:?}");
        document["detail"].as_str().unwrap().into()
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.status, String::from_utf8_lossy(&self.body[..self.body.len().min(2000)]))
    }
}
