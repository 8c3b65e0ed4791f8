//! `rpc.discover`, generated from the methods' types.

use devrag_proto::{Caller, Error, Event, Method, Role, VERSION};
use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

pub struct Document {
    methods: Vec<Value>,
    schemas: SchemaGenerator,
}

impl Default for Document {
    fn default() -> Self {
        let settings = SchemaSettings::draft07().with(|it| it.definitions_path = "/components/schemas".into());
        Self { methods: Vec::new(), schemas: settings.into_generator() }
    }
}

impl Document {
    pub fn describe<M: Method>(&mut self, least: Role) {
        let schema = M::json_schema(&mut self.schemas).to_value();
        let reply = self.schemas.subschema_for::<M::Reply>();
        self.add(M::NAME, M::READS, least, &schema, &reply);
    }

    fn add(&mut self, method: &str, reads: bool, least: Role, schema: &Value, reply: &Schema) {
        let is_required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let needs_caller = !method.starts_with("daemon.") && !method.starts_with("rpc.");
        let caller = json!({"name": "caller", "required": true, "schema": self.schemas.subschema_for::<Caller>()});
        let mut params: Vec<Value> = needs_caller.then_some(caller).into_iter().collect();
        for (name, member) in schema["properties"].as_object().into_iter().flatten() {
            params.push(json!({"name": name, "required": is_required(name), "schema": member}));
        }
        // OpenRPC wants the required ones first.
        params.sort_by_key(|param| param["required"] != true);
        self.methods.push(json!({
            "name": method,
            "summary": schema["description"].as_str().unwrap_or_default(),
            "paramStructure": "by-name",
            "params": params,
            "result": {"name": "result", "schema": reply},
            "x-least-role": least,
            "x-reads": reads,
        }));
    }

    pub fn finish(mut self) -> Value {
        self.schemas.subschema_for::<Error>();
        self.schemas.subschema_for::<Event>();
        json!({
            "openrpc": "1.3.2",
            "info": {"title": "devrag", "version": VERSION},
            "methods": self.methods,
            "components": {"schemas": self.schemas.take_definitions(true)},
        })
    }
}
