//! Just enough HTTP, on loopback, to stand in for a store or to get in its way.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

const RESPONSE_LIMIT: Duration = Duration::from_secs(10);

/// A request or a response.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// `GET /path HTTP/1.1`, or `HTTP/1.1 200 OK`.
    pub start: String,
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Message {
    pub fn request(method: &str, port: u16, target: &str, body: Vec<u8>) -> Message {
        let request = Message { start: format!("{method} {target} HTTP/1.1"), ..Message::default() };
        request.with("host", format!("127.0.0.1:{port}")).with_body(body)
    }

    pub fn response(status: u16, body: impl Into<Vec<u8>>) -> Message {
        Message { start: format!("HTTP/1.1 {status} Status"), ..Message::default() }.with_body(body.into())
    }

    fn with_body(self, body: Vec<u8>) -> Message {
        let sized = self.with("content-length", body.len());
        Message { body, ..sized }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Message {
        self.headers.retain(|(known, _)| known != name);
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// The target of a request, or the status of a response.
    pub fn subject(&self) -> &str {
        self.start.split(' ').nth(1).unwrap_or_default()
    }

    fn read_head(input: &mut impl BufRead) -> io::Result<Message> {
        let mut lines = input.lines();
        let mut message = Message { start: lines.next().ok_or(io::ErrorKind::UnexpectedEof)??, ..Message::default() };
        while let Some((name, value)) = lines.next().transpose()?.as_deref().and_then(|line| line.split_once(':')) {
            message.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }
        Ok(message)
    }

    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        output.write_all(format!("{}\r\n{}\r\n", self.start, headers.collect::<String>()).as_bytes())?;
        output.write_all(&self.body)
    }

    fn read_body(&mut self, input: &mut impl BufRead) -> io::Result<()> {
        if self.header("transfer-encoding").is_none() {
            self.body = vec![0; self.header("content-length").map_or(Ok(0), str::parse).map_err(io::Error::other)?];
            return input.read_exact(&mut self.body);
        }
        loop {
            let size = input.lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
            let size = usize::from_str_radix(&size, 16).map_err(io::Error::other)?;
            let mut chunk = vec![0; size + "\r\n".len()];
            input.read_exact(&mut chunk)?;
            self.body.extend(&chunk[..size]);
            if size == 0 {
                self.headers.retain(|(name, _)| name != "transfer-encoding");
                self.headers.push(("content-length".to_owned(), self.body.len().to_string()));
                return Ok(());
            }
        }
    }
}

/// Sends requests to one port, over connections that it keeps.
pub struct Sender {
    port: u16,
    idle: Mutex<Vec<BufReader<TcpStream>>>,
}

impl Sender {
    pub fn new(port: u16) -> Sender {
        Sender { port, idle: Mutex::default() }
    }

    pub fn send(&self, request: &Message) -> io::Result<Message> {
        let idle = self.idle.lock().pop();
        // The server may have closed an idle connection.
        if let Some(Ok(response)) = idle.map(|connection| self.exchange(connection, request)) {
            return Ok(response);
        }
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(RESPONSE_LIMIT))?;
        self.exchange(BufReader::new(stream), request)
    }

    fn exchange(&self, mut connection: BufReader<TcpStream>, request: &Message) -> io::Result<Message> {
        request.write(connection.get_mut())?;
        let mut response = Message::read_head(&mut connection)?;
        if !request.start.starts_with("HEAD") {
            response.read_body(&mut connection)?;
        }
        self.idle.lock().push(connection);
        Ok(response)
    }
}

/// Serves each connection on a thread, until it is dropped.
pub struct Listener {
    port: u16,
    closed: Arc<AtomicBool>,
}

impl Listener {
    /// `answer` writes the response. If it fails, the connection is closed.
    pub fn start(
        answer: impl Fn(Message, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let listener = Listener { port: socket.local_addr()?.port(), closed: Arc::default() };
        let (answer, closed) = (Arc::new(answer), listener.closed.clone());
        thread::spawn(move || {
            for mut stream in socket.incoming().flatten().take_while(|_| !closed.load(Ordering::Relaxed)) {
                let answer = answer.clone();
                thread::spawn(move || -> io::Result<()> {
                    stream.set_nodelay(true)?;
                    let mut input = BufReader::new(stream.try_clone()?);
                    loop {
                        let mut request = Message::read_head(&mut input)?;
                        request.read_body(&mut input)?;
                        answer(request, &mut stream)?;
                    }
                });
            }
        });
        Ok(listener)
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::Relaxed);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}
