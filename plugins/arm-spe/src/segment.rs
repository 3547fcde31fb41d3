//! Reports the records of a segment as samples.

use crate::data_source::Encoding;
use crate::record::Record;
use crate::sample::sample_of;
use crate::trace::Trace;
use ptframe_sdk::{Context, Event, Host, Input, Sample, Scope, Segment, Text, error, event};

const BATCH_SAMPLES: usize = 256;
const COLLIDED: &str =
    "Samples collided, so slow operations are under-counted; record with a longer period (-c)";

pub struct Reporter<'a, 'h> {
    host: &'a mut Host<'h>,
    trace: &'a Trace,
    encoding: Encoding,
    is_timed: bool,
    batch: &'a mut Vec<Sample>,
    /// The time and the thread of the last record.
    context: Context,
    scope: Scope,
}

impl<'a, 'h> Reporter<'a, 'h> {
    pub fn new(
        host: &'a mut Host<'h>,
        trace: &'a Trace,
        encoding: Encoding,
        is_timed: bool,
        batch: &'a mut Vec<Sample>,
    ) -> Self {
        batch.clear();
        Reporter {
            host,
            trace,
            encoding,
            is_timed,
            batch,
            context: Context::default(),
            scope: Scope::default(),
        }
    }

    pub fn decode(mut self, input: &Input, segment: &Segment) {
        let all_collisions = &self.trace.collisions;
        let mut collisions =
            &all_collisions[all_collisions.partition_point(|&offset| offset <= segment.start)..];
        let mut records = self.trace.records(input, segment.start);
        loop {
            let record = records.next().filter(|record| record.offset < segment.end);
            let offset = record.map_or(segment.end, |record| record.offset);
            while let Some((&collision, later)) = collisions.split_first()
                && collision <= offset
            {
                self.error(error::UNKNOWN, collision, COLLIDED);
                collisions = later;
            }
            match record {
                Some(record) if record.is_damaged => {
                    self.error(error::BAD_PACKET, offset, "");
                    self.host
                        .skipped(error::BAD_PACKET, 0, 0, records.offset() - offset);
                }
                Some(record) => self.sample(&record),
                None => return self.flush(),
            }
        }
    }

    #[inline]
    fn sample(&mut self, record: &Record) {
        // A scope holds only from its time on, and a damaged timestamp may have led far ahead.
        let last_time = self.context.time;
        if self.is_timed && record.time != 0 {
            self.context.time = record.time;
        }
        let tid = match record.context {
            // A thread's own buffer needs no context packets.
            Some(context) if self.is_timed || self.trace.queue.tid < 0 => context as i32,
            _ if self.trace.has_contexts => self.context.tid,
            _ => -1,
        };
        if tid != self.context.tid || !(last_time..self.scope.until).contains(&self.context.time) {
            self.context.tid = tid;
            self.enter();
        }
        self.batch.push(Sample {
            time: self.context.time,
            ..sample_of(record, self.encoding, &self.scope)
        });
        if self.batch.len() == BATCH_SAMPLES {
            self.flush();
        }
    }

    fn enter(&mut self) {
        self.flush();
        self.scope = self.host.resolve(&self.context);
        self.host.enter(&self.scope);
    }

    fn flush(&mut self) {
        self.host.samples(self.batch);
        self.batch.clear();
    }

    #[cold]
    fn error(&mut self, kind: u64, offset: u64, message: &str) {
        self.enter();
        self.host.event(&Event {
            data: Text::of(message),
            ..Event::new(event::ERROR, [kind, offset, 0])
        });
    }
}
