//! rauf: the `items` of a `backlog.json`.

use devrag_proto::Status;

use super::record::Record;
use crate::compile::Intake;
use crate::error::ExchangeError;
use crate::fields::Fields;

pub fn read(mut backlog: Fields, file: &str, source: &str, intake: &mut Intake) {
    let source = format!("rauf:{source}:{}", backlog.word("project").unwrap_or_default());
    for (number, item) in (1..).zip(backlog.list("items")) {
        let (mut fields, place) = (Fields::of(item), format!("{file} #{number}"));
        let Some(id) = fields.word("id") else {
            intake.fault(ExchangeError::Malformed(format!("{place}: this item has no id")));
            continue;
        };
        let mut record = Record::new(fields, source.clone(), id.clone(), place, intake);
        let (status, reason) = (record.fields.word("status"), record.fields.text("blockedreason"));
        record.status(status, reason);
        if record.fields.take("deferred") == true {
            record.set_aside("it was deferred".into());
        }
        let (kind, notes) = (record.fields.word("type"), record.fields.text("notes"));
        record.kind(kind);
        record.section("Notes", &notes.unwrap_or_default());

        let Record { fields, entry, .. } = &mut record;
        if fields.take("needshuman") == true && entry.item.status.is_open() {
            entry.item.status = Status::Devreview;
        }
        entry.item.spec.criteria = fields.texts("acceptancecriteria");
        let completed = fields.time("completedat");
        (entry.item.created_at, entry.item.updated_at) = (fields.time("createdat").or(completed), completed);
        entry.name = name(&id);
        entry.needs = [fields.texts("dependson"), fields.texts("dependencies")]
            .concat()
            .iter()
            .map(|id| name(id).into())
            .collect();
        record.finish();
    }
}

/// `"001"` and `1` are one item.
fn name(id: &str) -> String {
    id.trim().parse::<u64>().map_or_else(|_| id.trim().to_owned(), |number| number.to_string())
}
