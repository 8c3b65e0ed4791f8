//! The Job for one runner, made from the user's pod template.

use devrag_process::files;
use serde_json::{Value, json};

use crate::settings::Kubernetes;

pub const STORE_LABEL: &str = "devrag.dev/store";
pub const DAEMON_LABEL: &str = "devrag.dev/daemon";
pub const RUNNER_LABEL: &str = "devrag.dev/runner";
/// Names a file that the runner keeps locked, and that the pod's own process removes to make it leave.
pub const POD_LOCK_VARIABLE: &str = "DEVRAG_POD_LOCK";
/// Every pod has this folder, even with a read-only root.
const POD_LOCK: &str = "/dev/shm/devrag-runner";
/// For a Job that has ended and that no daemon is left to delete.
const KEPT_SECS: u32 = 60;
const TEMPLATE_BYTES: usize = 1 << 20;

/// Also returns the name of the runner's container.
pub fn job(settings: &Kubernetes, name: &str, labels: &[(&str, &str)]) -> Result<(Value, String), String> {
    let template = match &settings.pod_template {
        Some(path) => {
            let located = |why: String| format!("executor.pod_template, {}: {why}", path.display());
            let text = files::read_text(path, TEMPLATE_BYTES).map_err(|error| located(error.to_string()))?;
            parse(&text).map_err(located)?
        }
        None => json!({}),
    };
    let mut all = json!({"app.kubernetes.io/managed-by": "devrag"});
    labels.iter().for_each(|(label, value)| all[label] = json!(value));
    let template = fill(template, settings.image.as_deref(), &all)?;
    let container = template["spec"]["containers"][0]["name"].as_str().unwrap_or_default().to_owned();
    let spec = json!({"backoffLimit": 0, "ttlSecondsAfterFinished": KEPT_SECS, "template": template});
    Ok((
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "labels": all}, "spec": spec}),
        container,
    ))
}

/// A pod's template, a Pod or a PodTemplate.
fn parse(text: &str) -> Result<Value, String> {
    let mut whole: Value = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
    let template = if whole["kind"] == "PodTemplate" { whole["template"].take() } else { whole };
    let is_known = |key: &String| ["apiVersion", "kind", "metadata", "spec"].contains(&key.as_str());
    if !template.as_object().is_some_and(|members| members.keys().all(is_known))
        || template["spec"].get("template").is_some()
    {
        return Err("it must have a pod's `spec`, and may have `metadata`".to_owned());
    }
    let is =
        |pointer: &str, test: fn(&Value) -> bool| template.pointer(pointer).is_none_or(|it| it.is_null() || test(it));
    for pointer in ["/metadata", "/metadata/labels", "/spec", "/spec/containers/0"] {
        if !is(pointer, Value::is_object) {
            return Err(format!("{pointer} must be a map"));
        }
    }
    for pointer in ["/spec/containers", "/spec/containers/0/env"] {
        if !is(pointer, Value::is_array) {
            return Err(format!("{pointer} must be a list"));
        }
    }
    let metadata =
        json!({"labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"]});
    Ok(json!({"metadata": metadata, "spec": template["spec"]}))
}

fn fill(mut template: Value, image: Option<&str>, labels: &Value) -> Result<Value, String> {
    for (label, value) in labels.as_object().into_iter().flatten() {
        template["metadata"]["labels"][label] = value.clone();
    }
    let spec = &mut template["spec"];
    spec["restartPolicy"] = json!("Never");
    // An agent has no business with the cluster's API.
    for setting in ["automountServiceAccountToken", "enableServiceLinks"] {
        spec[setting] = spec[setting].as_bool().unwrap_or(false).into();
    }
    if spec["containers"].get(0).is_none() {
        spec["containers"] = json!([{}]);
    }
    let container = &mut spec["containers"][0];
    container["name"] = container["name"].as_str().unwrap_or("runner").into();
    let image = image.or(container["image"].as_str()).ok_or("set executor.image, or give the pod template an image")?;
    container["image"] = image.into();
    (container["command"], container["args"]) = (json!(["devragd", "runner", "--hold"]), json!([]));
    let mut env = container["env"].as_array().cloned().unwrap_or_default();
    env.push(json!({"name": POD_LOCK_VARIABLE, "value": POD_LOCK}));
    container["env"] = env.into();
    Ok(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_template_is_kept_but_for_what_the_runner_needs() {
        let text = "kind: Pod\r\nmetadata: {name: x, labels: {team: a}}\r\nspec:\r\n  nodeSelector: {pool: big}\r\n  containers:\r\n  - {image: mine, command: [sh], env: [{name: A, value: b}]}\r\n";
        let pod = fill(parse(text).unwrap(), None, &json!({"ours": "1"})).unwrap();
        assert_eq!(pod["metadata"]["labels"], json!({"team": "a", "ours": "1"}));
        let container = &pod["spec"]["containers"][0];
        assert_eq!(
            [&pod["spec"]["nodeSelector"]["pool"], &container["image"], &container["env"][0]["name"]],
            ["big", "mine", "A"]
        );
        assert_eq!(
            (&container["command"][0], &pod["spec"]["automountServiceAccountToken"]),
            (&json!("devragd"), &json!(false))
        );
        assert!(fill(json!({}), None, &json!({})).unwrap_err().contains("executor.image"));
    }

    #[test]
    fn a_file_that_is_no_template_is_called_that() {
        for text in [
            "",
            "- a",
            "containers: []",
            "spec: 1",
            "spec: {containers: {}}",
            "spec: {containers: [a]}",
            "spec: {template: {}}",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
