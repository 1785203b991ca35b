//! A cluster's objects are put back to an earlier time.

use serde_json::json;

use crate::harness::*;
use crate::schedules::{apply, far_pattern, schedule};

#[test]
fn every_watch_goes_on_after_etcd_is_put_back() {
    let cluster = Cluster::start();
    let stage = Stage::on(&cluster, "dryRun: true");
    stage.launch("orders", streaming(""), "DryRun");
    cluster.order("snapshot");

    // Each of the four watches gets to a resource version that the restored etcd will not reach during the test.
    for count in 0..200 {
        stage.patch("orders", &format!("metadata: {{annotations: {{count: '{count}'}}}}"));
    }
    cluster.create_namespace("lost", json!({}));
    apply(&stage, &schedule("lost", &far_pattern()));
    stage.set_policy("limits: {maxWorkers: 2}");
    stage.expect("orders", "PolicyViolation");
    cluster.order("restore");

    stage.edit("orders", "scaling: {maxWorkers: 20}", "DryRun");
    apply(&stage, &schedule("nightly", &far_pattern()));
    stage.set_policy("namespaceSelector: {matchLabels: {team: shop}}, limits: {maxWorkers: 5}");
    let label = json!({"metadata": {"labels": {"team": "shop"}}});
    cluster.call("PATCH", &format!("api/v1/namespaces/{}", stage.namespace), &label);
    stage.expect("orders", "PolicyViolation");
}
