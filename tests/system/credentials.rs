use crate::harness::*;

#[test]
fn a_token_from_the_metadata_server_reaches_dataflow_and_is_refreshed() {
    let mut stage = Stage::new();
    // The library refreshes a token four minutes before it expires.
    stage.tokens = TokenServer::start(242);
    stage.restart();
    stage.launch("orders", streaming(""), "Running");
    assert_eq!(stage.dataflow.calls(&["list"])[0]["credential"], credential("own-1"));
    until("a later token", || {
        stage
            .dataflow
            .calls(&["list"])
            .iter()
            .any(|call| call["credential"] == credential("own-2"))
    });
}

#[test]
fn a_token_that_dataflow_refuses_is_replaced() {
    let stage = Stage::new();
    stage
        .dataflow
        .inject(serde_json::json!({"call": "launch", "status": 401, "times": 1}));
    stage.launch("orders", streaming(""), "Running");
    let used: Vec<_> = stage
        .dataflow
        .calls(&["launch"])
        .iter()
        .map(|call| call["credential"].clone())
        .collect();
    assert_eq!(used, [credential("own-1"), credential("own-2")]);
}

#[test]
fn without_credentials_the_condition_says_so_and_anonymous_needs_none() {
    let mut stage = Stage::new();
    stage.tokens.address = format!("{}/nothing", stage.dataflow.0.url.trim_start_matches("http://"));
    stage.restart();
    stage.launch(
        "orders",
        streaming(""),
        "StateUnreachable: Application Default Credentials",
    );
    stage.install("anonymous: true");
    stage.expect("orders", "Running");
    assert!(stage.dataflow.calls(&["launch"])[0]["credential"].is_null());
}
