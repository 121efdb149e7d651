//! What `--json` prints.

use crate::jobs::compare::json::comparison;
use crate::jobs::explain::remedies::Experiment;
use crate::jobs::explain::view::{findings, why_not_tried};
use crate::output::json::line;
use latfloor::record::Host;
use serde_json::json;

pub fn experiments(host: &Host, experiments: &[Experiment]) -> String {
    let describe = |experiment: &Experiment| {
        let mut object = json!({ "name": experiment.name });
        if let Some(why) = &experiment.reason {
            object["reason"] = why_not_tried(why).into();
        }
        if let Some(compared) = &experiment.comparison {
            object["comparison"] = comparison(compared);
        }
        object
    };
    line(&json!({
        "experiments": Vec::from_iter(experiments.iter().map(describe)),
        "findings": findings(host, experiments),
    }))
}
