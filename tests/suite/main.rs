//! Most of these tests run the real binary in a real browser, against servers on loopback. They are one program, as
//! linking each file apart would take longer than running it.

mod archives;
mod browsers;
mod captures;
mod cli;
mod clock;
mod costs;
mod damage;
mod diff;
mod dom;
mod exports;
mod faults;
mod fleet;
mod frames;
mod fuzz;
mod graph_files;
mod hostile;
mod identity;
mod isolation;
mod layout;
mod outages;
mod partial;
mod pipelines;
mod queries;
mod random_programs;
mod records;
mod replay;
mod requests;
mod resume;
mod scope;
mod scripts;
mod secrets;
mod storage;
mod support;
mod waiting;
