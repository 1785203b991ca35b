//! Running the binary and the tools, with nothing but loopback to talk to.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::NamedTempFile;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const BINARY: &str = env!("CARGO_BIN_EXE_dataflow-operator");
/// For `ulimit`: the 256 MiB of memory that no input may take a command past.
pub const MEMORY_CAP: &str = "-d 262144";

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Polls until `probe` is `Ok`. The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T, E: std::fmt::Display>(mut probe: impl FnMut() -> Result<T, E>) -> T {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(20));
    loop {
        match probe() {
            Ok(value) => return value,
            Err(last) => assert!(started.elapsed() < Duration::from_secs(180), "gave up waiting: {last}"),
        }
        std::thread::sleep(pause);
        pause = pause.mul_f32(1.2).min(Duration::from_millis(500));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()).ok_or(what));
}

/// Google's clients ask a metadata server for something whatever they are told, so they get one that hangs up.
fn dead_end() -> &'static str {
    static ADDRESS: LazyLock<String> = LazyLock::new(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || listener.incoming().for_each(drop));
        address
    });
    &ADDRESS
}

/// A program from `.tools/bin`, or by its path, with none of the developer's own credentials or settings.
pub fn tool(name: &str) -> Command {
    let mut command = Command::new(name);
    command
        .env_clear()
        .current_dir(ROOT)
        .env("HOME", env!("CARGO_TARGET_TMPDIR"))
        .env("LANG", "C.UTF-8");
    command.env("PATH", format!("{ROOT}/.tools/bin:{}", std::env::var("PATH").unwrap()));
    command.envs(["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"].map(|name| (name, dead_end())));
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

pub fn run(command: &mut Command, input: &str) -> Ran {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap_or_else(|error| {
        panic!(
            "cannot start {:?}, which `make test` installs: {error}",
            command.get_program()
        )
    });
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()).ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: output.status.code().unwrap_or(-1),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// One of the offline commands.
pub fn cli(args: &[&str], input: &str) -> Ran {
    run(tool(BINARY).args(args), input)
}

/// The binary, under these flags of `ulimit`.
pub fn limited(flags: &str) -> Command {
    let mut command = tool("bash");
    command.args(["-c", &format!("ulimit {flags} && exec \"$0\" \"$@\""), BINARY]);
    command
}

pub fn file(text: &str) -> NamedTempFile {
    let mut file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

pub fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

pub fn http() -> reqwest::blocking::ClientBuilder {
    reqwest::blocking::Client::builder()
        .no_proxy()
        .timeout(Duration::from_secs(120))
}

/// The operator or the emulator. Dropping it is `kill -9`.
pub struct Server {
    pub child: Child,
    pub url: String,
    log: NamedTempFile,
    client: reqwest::blocking::Client,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        Self::start_at("127.0.0.1:0", command)
    }

    pub fn start_at(address: &str, command: &mut Command) -> Self {
        let log = file("");
        let child = command
            .arg(format!("--listen={address}"))
            .stdin(Stdio::null())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let mut server = Self {
            child,
            url: String::new(),
            log,
            client: http().build().unwrap(),
        };
        server.url = eventually(|| {
            assert!(server.child.try_wait().unwrap().is_none(), "{}", server.log());
            let log = server.log();
            let address = log
                .lines()
                .find_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["listen"].as_str()?.to_owned()));
            address.map(|address| format!("http://{address}")).ok_or(log)
        });
        server
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn call(&self, method: &str, path: &str, body: &Value) -> (u16, String) {
        let reply = self
            .client
            .request(method.parse().unwrap(), format!("{}/{path}", self.url))
            .json(body)
            .send()
            .unwrap();
        (reply.status().as_u16(), reply.text().unwrap())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.call("GET", path, &Value::Null)
    }

    /// The sum of the series that start with this, after the common prefix.
    pub fn metric(&self, start: &str) -> f64 {
        let (text, start) = (self.get("metrics").1, format!("dataflow_operator_{start}"));
        text.lines()
            .filter(|line| line.starts_with(&start))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    pub fn signal(&self, name: &str) {
        run(
            tool("bash").args(["-c", &format!("kill -{name} {}", self.child.id())]),
            "",
        )
        .ok();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            self.log()
                .lines()
                .rev()
                .take(25)
                .collect::<Vec<_>>()
                .iter()
                .rev()
                .for_each(|line| eprintln!("{line}"));
        }
    }
}

/// Killed when it is dropped.
pub struct Background(pub Child);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string()
}

pub fn answers(url: &str) -> bool {
    http()
        .build()
        .unwrap()
        .get(url)
        .send()
        .is_ok_and(|reply| reply.status() == 200)
}
