//! The HTML report in Chromium, driven through its debugging protocol.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::reports::{HOSTILE, MARKUP};

/// The least contrast of any text with what lies behind it, as WCAG measures that.
const LEAST_CONTRAST: &str = "(() => {
    const pen = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
    const light = (...layers) => {
        layers.forEach((colour) => { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); });
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((it) => ((it / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (it) => it ? [...behind(it.parentElement), getComputedStyle(it).backgroundColor] : [];
    const hasText = (it) => it.checkVisibility() && [...it.childNodes].some((node) => node.nodeType == 3 && node.data.trim());
    return Math.min(...[...document.body.querySelectorAll('*')].filter(hasText).map((it) => {
        const [ink, paper] = [light(getComputedStyle(it)[it.closest('svg') ? 'fill' : 'color']), light(...behind(it))];
        return Math.max(ink / paper, paper / ink);
    }));
})()";

struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    fn new() -> Self {
        let profile = TempDir::new().unwrap();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --remote-debugging-pipe";
        // Its sandbox does not start as root. It reads commands from descriptor 3, and answers on 4.
        let script = format!(
            "exec chromium {flags} $([ $(id -u) = 0 ] && echo --no-sandbox) --user-data-dir=\"$0\" 3<&0 4>&1 >/dev/null"
        );
        let mut command = Command::new("sh");
        command
            .args(["-c", &script])
            .arg(profile.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, events: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session = Some(
            browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take(),
        );
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn next(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium is installed, and runs")).unwrap()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": parameters });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = self.next();
            assert!(message.get("error").is_none(), "{method}: {message}");
            match message.get_mut("result") {
                Some(result) => return result.take(),
                None => self.events.push(message),
            }
        }
    }

    fn open(&mut self, url: &str) {
        self.events.clear();
        self.call("Page.navigate", json!({ "url": url }));
        while self.seen("Page.loadEventFired") == 0 {
            let event = self.next();
            self.events.push(event);
        }
    }

    fn seen(&self, method: &str) -> usize {
        self.events.iter().filter(|it| it["method"] == method).count()
    }

    fn value(&mut self, expression: &str) -> Value {
        let mut reply = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(reply.get("exceptionDetails").is_none(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// What a reader sees of the elements, a line each.
    fn text(&mut self, selector: &str) -> String {
        let shown = format!("[...document.querySelectorAll({})].filter((it) => it.checkVisibility())", json!(selector));
        self.value(&format!("{shown}.map((it) => it.innerText ?? it.textContent).join('\\n')")).as_str().unwrap().into()
    }

    fn press(&mut self, key: &str, code: u8) {
        let text = if key == "Enter" { "\r" } else { "" };
        for kind in ["keyDown", "keyUp"] {
            self.call(
                "Input.dispatchKeyEvent",
                json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text }),
            );
        }
    }

    fn tab_to(&mut self, selector: &str) {
        let mut tries = 0..200;
        while self.value(&format!("document.activeElement.matches({})", json!(selector))) != true {
            tries.next().expect(selector);
            self.press("Tab", 9);
        }
    }

    fn emulate(&mut self, media: &str, scheme: &str, width: u32) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.call("Emulation.setEmulatedMedia", json!({ "media": media, "features": features }));
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false }),
        );
    }
}

impl Drop for Browser {
    /// It ends when its pipe is closed.
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

#[test]
fn the_report_is_read_offline_by_keyboard_in_both_themes_and_in_print() {
    let url = format!("file://{}/out/report.html", HOSTILE.0.0.path().display());
    let mut page = Browser::new();
    page.emulate("screen", "light", 1280);
    page.open(&url);
    assert_eq!(page.text("h1"), "Fail");
    assert!(page.text(".next li").starts_with("Fix 3 violations, starting with that of data-race"));
    assert_eq!(page.text(".matrix .is-violated th"), "R1\nR2\ndeadlock\ndata-race");
    assert!(page.text(".listing").contains(MARKUP) && page.text(".matrix").contains(MARKUP));
    assert_eq!(page.value("document.querySelectorAll('img, i').length"), 0);
    assert_eq!(
        page.value("[...document.links].filter((it) => !document.querySelector(it.getAttribute('href'))).length"),
        0
    );
    assert_eq!(page.text(".listing .unreached code").trim(), "return 1;");
    assert_eq!(
        (page.text(".alarming .node"), page.value("document.querySelectorAll('.cycle').length")),
        ("a\nb".into(), json!(2))
    );

    assert_eq!(page.text("#finding-3 thead [class^=lane]"), "client 1\nclient 2");
    page.tab_to("#finding-2 .lanes");
    assert_eq!(page.text("#finding-2 .here code").trim(), "level = 7;");
    assert_eq!(page.text("#finding-2 .values .changed"), "level\t7");
    page.press("Home", 36);
    page.press("ArrowDown", 40);
    assert_eq!(page.text("#finding-2 .here code").trim(), "pthread_mutex_lock(&a);");
    assert_eq!(page.text("#finding-2 .values tr"), "Mutexes\na\theld by client 1");
    page.tab_to("#finding-2 [data-key=ArrowUp]");
    page.press("Enter", 13);
    assert!(page.text("#finding-2 .status").starts_with("Step 1 of "));

    let paper = "getComputedStyle(document.body).backgroundColor";
    let papers =
        [("screen", "light", 1280), ("screen", "dark", 380), ("print", "dark", 720)].map(|(media, scheme, width)| {
            page.emulate(media, scheme, width);
            assert!(
                page.value(LEAST_CONTRAST).as_f64().unwrap() >= 4.5,
                "{media} {scheme}: {}",
                page.value(LEAST_CONTRAST)
            );
            assert_eq!(page.value("document.documentElement.scrollWidth <= innerWidth"), true, "{media} {width}");
            page.value(paper)
        });
    assert_eq!(papers, ["rgb(246, 247, 249)", "rgb(15, 19, 24)", "rgb(255, 255, 255)"]);
    assert_eq!(page.text("nav, button"), "");
    page.value("addEventListener('beforeprint', () => window.folded = document.querySelectorAll('details:not([open])').length)");
    page.call("Page.printToPDF", json!({}));
    assert_eq!(page.value("[folded, document.querySelectorAll('details:not([open])').length > 0]"), json!([0, true]));
    page.emulate("screen", "light", 1280);
    page.tab_to("#theme");
    page.press("Enter", 13);
    assert_eq!(page.value(paper), papers[1]);
    assert_eq!(
        ["Network.requestWillBeSent", "Runtime.exceptionThrown", "Log.entryAdded"].map(|it| page.seen(it)),
        [1, 0, 0]
    );

    page.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    page.open(&url);
    assert!(page.text("button").is_empty() && page.text("#finding-2 .fault").contains("sets level = 7 (was 0)"));
}
