//! Sits between the gate and a real API server: as a cable that can be cut, or as a proxy.

use super::node::listener;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Open,
    Cut,
    /// Accepts, and swallows everything.
    Silent,
    /// Takes an HTTP CONNECT or SOCKS5 request first. Whatever that names, it leads to the same server.
    Proxy,
}

#[derive(Default)]
struct State {
    mode: Mode,
    clients: Vec<TcpStream>,
    requests: Vec<String>,
    delay: Duration,
    bytes_from_server: usize,
}

pub struct Relay {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn to(server: u16, mode: Mode) -> Self {
        Self::on(listener(), server, mode)
    }

    pub fn on(listener: TcpListener, server: u16, mode: Mode) -> Self {
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            state: Arc::new(Mutex::new(State {
                mode,
                ..State::default()
            })),
        };
        let state = relay.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(client, server, &state));
            }
        });
        relay
    }

    pub fn flag(&self) -> String {
        format!("--server https://127.0.0.1:{}", self.port)
    }

    pub fn set(&self, mode: Mode) {
        let mut state = self.state.lock().unwrap();
        state.mode = mode;
        if mode == Mode::Cut {
            state
                .clients
                .iter()
                .for_each(|client| _ = client.shutdown(Shutdown::Both));
        }
    }

    /// Each reply then arrives this much later.
    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn delay_replies(&self, delay: Duration) {
        self.state.lock().unwrap().delay = delay;
    }

    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn bytes_from_server(&self) -> usize {
        self.state.lock().unwrap().bytes_from_server
    }

    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().clients.len()
    }

    /// The proxy requests since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn serve(mut client: TcpStream, server: u16, state: &Arc<Mutex<State>>) -> std::io::Result<()> {
    let mode = state.lock().unwrap().mode;
    if mode == Mode::Cut {
        return Ok(());
    }
    state.lock().unwrap().clients.push(client.try_clone()?);
    if mode == Mode::Proxy {
        let request = handshake(&mut client)?;
        state.lock().unwrap().requests.push(request);
    }
    let server = TcpStream::connect(("127.0.0.1", server)).inspect_err(|_| _ = client.shutdown(Shutdown::Both))?;
    server.set_nodelay(true)?;
    client.set_nodelay(true)?;
    let last_request = Arc::new(Mutex::new(Instant::now()));
    for (mut from, mut to, is_reply) in [
        (client.try_clone()?, server.try_clone()?, false),
        (server, client, true),
    ] {
        let (state, last_request) = (state.clone(), last_request.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 16384];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                if is_reply {
                    state.lock().unwrap().bytes_from_server += count;
                    let due = *last_request.lock().unwrap() + state.lock().unwrap().delay;
                    std::thread::sleep(due - Instant::now());
                } else {
                    *last_request.lock().unwrap() = Instant::now();
                }
                if state.lock().unwrap().mode != Mode::Silent && to.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
            // A silent relay does not pass on the server's hanging up either.
            if state.lock().unwrap().mode != Mode::Silent {
                let _ = to.shutdown(Shutdown::Both);
            }
        });
    }
    Ok(())
}

fn handshake(client: &mut TcpStream) -> std::io::Result<String> {
    let mut buffer = [0; 4096];
    let mut count = client.read(&mut buffer)?;
    if buffer[0] == 5 {
        client.write_all(&[5, 0])?;
        count = client.read(&mut buffer)?;
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    } else {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    }
    Ok(String::from_utf8_lossy(&buffer[..count]).into_owned())
}
