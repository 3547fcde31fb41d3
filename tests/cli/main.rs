//! End-to-end tests of the `ptframe` command, on recordings that the fixtures build. One module for
//! each topic.

mod advice;
mod agreement;
mod archive;
mod call_stacks;
mod damage;
mod database;
mod decode;
mod diagnosis;
mod fatal;
mod inject;
mod inputs;
mod library;
mod outputs;
mod plugins;
mod profiles;
mod record;
mod report;
mod scale;
mod splits;
mod stand_in;
mod support;
mod systems;
mod time_order;
