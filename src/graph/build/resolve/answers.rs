//! Runs the resolvers, each on the answers of those before it.

use super::actors::Actors;
use super::imports::Imports;
use super::listeners::definers;
use super::requests::Requests;
use super::scripts::{self, Origin};
use super::workers::Workers;
use crate::capture::ScriptIndex;
use crate::graph::build::attribution::Attribution;
use crate::graph::build::index::Index;

pub struct Answers<'a> {
    pub actors: Actors,
    pub workers: Workers,
    pub requests: Requests<'a>,
    /// For each script. None is one that stays out of the graph.
    pub origins: Vec<Option<Origin>>,
    /// For each listener.
    pub definers: Vec<Option<Attribution<ScriptIndex>>>,
}

pub fn resolve<'a>(index: &'a Index) -> Answers<'a> {
    let (actors, imports) = (Actors::resolve(index), Imports::new(index));
    let workers = Workers::resolve(index, &actors);
    let requests = Requests::resolve(index, &actors, &workers, &imports);
    let origins =
        scripts::Resolver { index, actors: &actors, workers: &workers, imports: &imports, requests: &requests }
            .resolve();
    let definers = definers(index, &actors, &origins);
    Answers { actors, workers, requests, origins, definers }
}
