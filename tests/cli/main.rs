//! End-to-end tests of the `ptframe` command, on recordings that the fixtures build. One module for
//! each topic.

mod advice;
mod agreement;
mod archive;
mod arm_guests;
mod arm_spe;
mod call_stacks;
mod coresight;
mod damage;
mod database;
mod decode;
mod diagnosis;
mod fatal;
mod inject;
mod inputs;
mod intel_gaps;
mod intel_threads;
mod kernel_profiles;
mod library;
mod outputs;
mod plugins;
mod profiles;
mod record;
mod report;
mod right_code;
mod riscv;
mod scale;
mod sharing;
mod source;
mod splits;
mod stack_recovery;
mod stand_in;
mod support;
mod systems;
mod time_order;
