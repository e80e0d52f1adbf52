//! Headless Chromium, driven through the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{Value, json};
use tempfile::TempDir;
use wait_timeout::ChildExt;

const PATIENCE: Duration = Duration::from_secs(60);
/// Chrome comes first: Ubuntu 24.04 lets only browsers that AppArmor knows start their sandbox, and
/// the `chromium` of GitHub's runners is not one.
const NAMES: [&str; 3] = ["google-chrome", "chromium", "chromium-browser"];
const FLAGS: &str = "--headless --remote-debugging-pipe --window-size=1440,900 --disable-gpu \
    --disable-quic --no-first-run --disable-background-networking --disable-component-update \
    --disable-sync";

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    /// What the protocol calls our tab.
    tab: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

fn chromium() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut places =
        NAMES.iter().flat_map(|name| env::split_paths(&path).map(move |folder| folder.join(name)));
    places
        .find(|place| place.is_file())
        .unwrap_or_else(|| panic!("the docs page's tests need one of {NAMES:?} on PATH"))
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let profile = TempDir::new().expect("a temporary folder can be made");
        // Chromium listens on descriptor 3 and answers on 4. As root it cannot use its sandbox.
        let script =
            r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 </dev/null >&2"#;
        let mut process = Command::new("sh")
            .args(["-c", script, "sh"])
            .arg(chromium())
            .args(FLAGS.split_whitespace())
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("Chromium starts");
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let mut parsed =
                answers.split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
            parsed.try_for_each(|message| sender.send(message))
        });
        let mut browser =
            Self { process, messages, tab: None, calls: 0, events: Vec::new(), _profile: profile };
        let id =
            browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached =
            browser.call("Target.attachToTarget", json!({"targetId": id, "flatten": true}));
        browser.tab = Some(attached["sessionId"].take());
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({"url": url}));
        let deadline = Instant::now() + PATIENCE;
        while browser.evaluate("document.URL != 'about:blank' && document.readyState == 'complete'")
            != true
        {
            assert!(Instant::now() < deadline, "{url} did not load");
            thread::sleep(Duration::from_millis(20));
        }
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(tab) = &self.tab {
            request["sessionId"] = tab.clone();
        }
        let pipe = self.process.stdin.as_mut().expect("it is piped");
        pipe.write_all(format!("{request}\0").as_bytes()).expect("Chromium is listening");
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).expect("Chromium answers");
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{expression}: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each element that `selector` matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!(
            "[...document.querySelectorAll({})].map(it => it.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.evaluate(&all)).expect("they are texts")
    }

    /// The middle of an element on the screen, and its width.
    #[track_caller]
    pub fn locate(&mut self, selector: &str) -> [f64; 3] {
        let place = self.evaluate(&format!(
            "(it => [it.x + it.width / 2, it.y + it.height / 2, it.width])\
             (document.querySelector({}).getBoundingClientRect())",
            json!(selector)
        ));
        serde_json::from_value(place).expect("they are numbers")
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str) {
        self.drag(selector, 0.0);
    }

    /// Presses the mouse on an element, and lets go `distance` pixels to the right.
    #[track_caller]
    pub fn drag(&mut self, selector: &str, distance: f64) {
        let [x, y, _] = self.locate(selector);
        for (kind, x) in
            [("mousePressed", x), ("mouseMoved", x + distance), ("mouseReleased", x + distance)]
        {
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "buttons": 1, "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
        self.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))",
        );
    }

    /// Types over what a field holds.
    pub fn enter(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.evaluate("document.activeElement.select()");
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Nothing has been thrown, refused by the page's policy, or fetched but the page itself.
    #[track_caller]
    pub fn assert_quiet(&self) {
        let is_noise = |event: &&Value| match event["method"].as_str() {
            Some("Runtime.exceptionThrown" | "Log.entryAdded") => true,
            Some("Network.requestWillBeSent") => {
                event["params"]["type"] != "Document"
                    && event["params"]["request"]["url"] != "data:,"
            }
            _ => false,
        };
        let noise: Vec<_> = self.events.iter().filter(is_noise).collect();
        assert!(noise.is_empty(), "{noise:#?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It ends, with its own children, when its pipe closes.
        drop(self.process.stdin.take());
        let _ = self.process.wait_timeout(Duration::from_secs(5));
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
