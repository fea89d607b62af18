//! The commands that we send. Types for the whole protocol would be the largest library in a cold build.

use serde_json::{Value, json};

pub struct Command {
    pub method: &'static str,
    pub params: Value,
}

/// The browser takes an optional parameter only if it has a value.
fn without_nulls(mut params: Value) -> Value {
    params.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    params
}

impl Command {
    fn new(method: &'static str, params: Value) -> Self {
        Self { method, params: without_nulls(params) }
    }

    /// For code that runs in a page: its result comes as JSON, and not as an object's id.
    pub fn by_value(mut self) -> Self {
        self.params["returnByValue"] = true.into();
        self
    }

    /// For code that runs in a page: the reply waits for its promise.
    pub fn awaited(mut self) -> Self {
        self.params["awaitPromise"] = true.into();
        self
    }
}

macro_rules! commands {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) = $method:literal $params:tt)*) => {$(
        $(#[$doc])*
        pub fn $name($($argument: $type),*) -> Command {
            Command::new($method, json!($params))
        }
    )*};
}

fn each_as(key: &str, values: &[impl Into<Value> + Clone]) -> Value {
    values.iter().map(|value| Value::from_iter([(key, value.clone())])).collect()
}

commands! {
    get_version() = "Browser.getVersion" {}
    deny_downloads(context: &str) = "Browser.setDownloadBehavior" { "behavior": "deny", "browserContextId": context }
    /// Chromium would otherwise go around the proxy for loopback addresses.
    create_context(proxy: Option<&str>) = "Target.createBrowserContext" {
        "disposeOnDetach": true, "proxyServer": proxy, "proxyBypassList": proxy.map(|_| "<-loopback>"),
    }
    dispose_context(context: &str) = "Target.disposeBrowserContext" { "browserContextId": context }
    create_target(context: &str, width: u16, height: u16, draws_on_demand: bool) = "Target.createTarget" {
        "url": "about:blank", "browserContextId": context, "width": width, "height": height, "newWindow": true,
        "enableBeginFrameControl": draws_on_demand.then_some(true),
    }
    close_target(target: &str) = "Target.closeTarget" { "targetId": target }
    attach(target: &str) = "Target.attachToTarget" { "targetId": target, "flatten": true }
    detach(session: &str) = "Target.detachFromTarget" { "sessionId": session }
    /// Has targets of these types attached while paused, so that none runs before we record it.
    auto_attach(types: &[&str]) = "Target.setAutoAttach" {
        "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": each_as("type", types),
    }

    get_cookies(context: &str) = "Storage.getCookies" { "browserContextId": context }
    set_cookie(context: &str, cookie: Value) = "Storage.setCookies" {
        "browserContextId": context, "cookies": [without_nulls(cookie)],
    }
    clear_cookies(context: &str) = "Storage.clearCookies" { "browserContextId": context }
    clear_origin(origin: &str) = "Storage.clearDataForOrigin" { "origin": origin, "storageTypes": "all" }

    enable_inspector() = "Inspector.enable" {}
    enable_animation() = "Animation.enable" {}
    begin_frame() = "HeadlessExperimental.beginFrame" {}
    ignore_certificate_errors() = "Security.setIgnoreCertificateErrors" { "ignore": true }

    /// Durable messages keep a body's own bytes, where the renderer keeps only decoded text.
    enable_network(largest_body: u64, is_durable: bool) = "Network.enable" {
        "maxTotalBufferSize": 2 * largest_body, "maxResourceBufferSize": largest_body,
        "enableDurableMessages": is_durable.then_some(true),
    }
    set_user_agent(agent: &str, languages: &str, hints: Option<Value>) = "Network.setUserAgentOverride" {
        "userAgent": agent, "acceptLanguage": languages, "userAgentMetadata": hints,
    }
    get_request_body(request: &str) = "Network.getRequestPostData" { "requestId": request }
    get_response_body(request: &str) = "Network.getResponseBody" { "requestId": request }
    clear_cache() = "Network.clearBrowserCache" {}

    pause_every_request() = "Fetch.enable" {}
    /// With no types, requests of every type are paused.
    intercept(types: Option<&[&str]>) = "Fetch.enable" {
        "patterns": types.map_or(json!([{}]), |types| each_as("resourceType", types)), "handleAuthRequests": true,
    }
    continue_request(request: &str, headers: Option<Value>, pauses_response: bool) = "Fetch.continueRequest" {
        "requestId": request, "headers": headers, "interceptResponse": pauses_response.then_some(true),
    }
    fail_request(request: &str, reason: &str) = "Fetch.failRequest" { "requestId": request, "errorReason": reason }
    give_credentials(request: &str, username: &str, password: &str) = "Fetch.continueWithAuth" {
        "requestId": request,
        "authChallengeResponse": { "response": "ProvideCredentials", "username": username, "password": password },
    }
    decline_challenge(request: &str) = "Fetch.continueWithAuth" {
        "requestId": request, "authChallengeResponse": { "response": "CancelAuth" },
    }
    take_body_as_stream(request: &str) = "Fetch.takeResponseBodyAsStream" { "requestId": request }
    read_stream(stream: &str, size: i64) = "IO.read" { "handle": stream, "size": size }
    close_stream(stream: &str) = "IO.close" { "handle": stream }

    enable_page() = "Page.enable" {}
    navigate(url: &str, referrer: Option<String>) = "Page.navigate" { "url": url, "referrer": referrer }
    stop_loading() = "Page.stopLoading" {}
    reset_history() = "Page.resetNavigationHistory" {}
    forbid_prerendering() = "Page.setPrerenderingAllowed" { "isAllowed": false }
    answer_dialog(accepts: bool) = "Page.handleJavaScriptDialog" { "accept": accepts }
    add_start_script(source: &str, world: Option<&str>) = "Page.addScriptToEvaluateOnNewDocument" {
        "source": source, "worldName": world,
    }
    remove_start_script(id: &str) = "Page.removeScriptToEvaluateOnNewDocument" { "identifier": id }
    create_world(frame: &str, name: &str) = "Page.createIsolatedWorld" { "frameId": frame, "worldName": name }
    get_layout_metrics() = "Page.getLayoutMetrics" {}
    capture_strip(top: u32, width: u32, height: u32, is_hurried: bool) = "Page.captureScreenshot" {
        "clip": { "x": 0, "y": top, "width": width, "height": height, "scale": 1 },
        "captureBeyondViewport": true, "optimizeForSpeed": is_hurried,
    }

    set_locale(locale: &str) = "Emulation.setLocaleOverride" { "locale": locale }
    emulate_touch() = "Emulation.setTouchEmulationEnabled" { "enabled": true, "maxTouchPoints": 5 }
    emulate_focus() = "Emulation.setFocusEmulationEnabled" { "enabled": true }
    set_device(width: u16, height: u16, pixel_ratio: f64, is_mobile: bool, paints_all: bool) = "Emulation.setDeviceMetricsOverride" {
        "width": width, "height": height, "screenWidth": width, "screenHeight": height,
        "deviceScaleFactor": pixel_ratio, "mobile": is_mobile, "dontSetVisibleSize": !paints_all,
    }
    /// It is deprecated, but the one way to paint less while `outerWidth` and `outerHeight` stay true.
    set_visible_size(width: u16, height: u16) = "Emulation.setVisibleSize" { "width": width, "height": height }
    disable_scripts(are_disabled: bool) = "Emulation.setScriptExecutionDisabled" { "value": are_disabled }

    move_pointer(x: f64, y: f64) = "Input.dispatchMouseEvent" { "type": "mouseMoved", "x": x, "y": y }
    use_left_button(is_down: bool, x: f64, y: f64, clicks: i64) = "Input.dispatchMouseEvent" {
        "type": if is_down { "mousePressed" } else { "mouseReleased" }, "x": x, "y": y, "button": "left", "clickCount": clicks,
    }
    use_key(kind: KeyAction, key: &str, text: Option<&str>, code: Option<i64>, modifiers: i64) = "Input.dispatchKeyEvent" {
        "type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code, "modifiers": modifiers,
    }
    insert_text(text: &str) = "Input.insertText" { "text": text }

    get_frame_owner(frame: &str) = "DOM.getFrameOwner" { "frameId": frame }
    describe_node(node: i64) = "DOM.describeNode" { "backendNodeId": node }
    resolve_node(node: i64, context: Option<i64>) = "DOM.resolveNode" { "backendNodeId": node, "executionContextId": context }
    get_listeners(object: &str) = "DOMDebugger.getEventListeners" { "objectId": object }
    capture_dom() = "DOMSnapshot.captureSnapshot" { "computedStyles": [] }

    enable_runtime() = "Runtime.enable" {}
    set_stack_depth(depth: i64) = "Runtime.setMaxCallStackSizeToCapture" { "size": depth }
    add_binding(name: &str) = "Runtime.addBinding" { "name": name }
    run_if_waiting() = "Runtime.runIfWaitingForDebugger" {}
    terminate_script() = "Runtime.terminateExecution" {}
    evaluate(code: &str) = "Runtime.evaluate" { "expression": code }
    evaluate_in(context: i64, code: &str) = "Runtime.evaluate" { "expression": code, "contextId": context, "silent": true }
    call_in(context: i64, function: &str, arguments: &[Value]) = "Runtime.callFunctionOn" {
        "functionDeclaration": function, "executionContextId": context, "arguments": each_as("value", arguments), "silent": true,
    }
    call_on(object: &str, function: &str) = "Runtime.callFunctionOn" {
        "functionDeclaration": function, "objectId": object, "silent": true,
    }

    enable_debugger(cache_bytes: u32) = "Debugger.enable" { "maxScriptsCacheSize": cache_bytes }
    get_source(script: &str) = "Debugger.getScriptSource" { "scriptId": script }
    /// No script that has a URL can then pause.
    ignore_scripts_with_urls() = "Debugger.setBlackboxPatterns" { "patterns": ["."] }
    skip_all_pauses() = "Debugger.setSkipAllPauses" { "skip": true }
    deactivate_breakpoints() = "Debugger.setBreakpointsActive" { "active": false }
    resume() = "Debugger.resume" {}
    pause_at(event: &str) = "EventBreakpoints.setInstrumentationBreakpoint" { "eventName": event }
    stop_pausing_at(event: &str) = "EventBreakpoints.removeInstrumentationBreakpoint" { "eventName": event }
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyAction {
    KeyDown,
    KeyUp,
}
