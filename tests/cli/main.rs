//! End-to-end tests of the `ptframe` command, on recordings that the fixtures build. One module for each topic.

mod decode;
mod support;
