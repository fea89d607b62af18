//! Says who started each worker, and so which document it counts as part of.

use foldhash::HashMap;

use super::actors::{Actor, Actors};
use super::turns::Turns;
use crate::capture::RealmId;
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::{Asker, DocumentId, Found, Index, Scope, Want};
use crate::recorder::DeferredKind;

pub struct Workers {
    starts: HashMap<RealmId, (Attribution<Actor>, DocumentId)>,
    top: DocumentId,
}

impl Workers {
    pub fn resolve(index: &Index, actors: &Actors) -> Self {
        let (mut workers, mut turns) = (Self { starts: HashMap::default(), top: index.top }, Turns::new(actors));
        for realm in (0..index.log.realms.len()).map(RealmId) {
            let Some(worker) = index.log.worker(realm) else { continue };
            let first_script = index.log.scripts.iter().position(|script| script.realm == realm);
            let acted_at = first_script.and_then(|script| index.timeline.steps.get(actors.deadlines[script].0));
            let fits = |(_, intent): &Found| {
                matches!(intent.asker, Asker::Call(_, DeferredKind::Load))
                    && acted_at.is_none_or(|step| intent.was_made_by(index.timeline.act(step.act).at))
            };
            if let Some((intent, starter)) = turns.take(index.intents.anywhere(&Want::url(&worker.url)).filter(fits)) {
                workers
                    .starts
                    .insert(realm, (starter, intent.scope.map_or(index.top, |scope| workers.document_of(scope))));
            }
        }
        workers
    }

    pub fn starter_of(&self, worker: RealmId) -> Attribution<Actor> {
        self.starts.get(&worker).map_or(Attribution::Unknown, |(starter, _)| starter.clone())
    }

    /// A worker that no known script started, such as one that an earlier page registered, counts as the page's.
    pub fn document_of(&self, scope: Scope) -> DocumentId {
        match scope {
            Scope::Document(document) => document,
            Scope::Worker(worker) => self.starts.get(&worker).map_or(self.top, |(_, document)| *document),
        }
    }
}
