//! The fast path, which decodes the packets that make up nearly all of a trace by looking up
//! cached *paths*. It reports exactly the edges that `walk`, the slow path, would.
//!
//! A path is the row of edges that some TNT bits, a TIP's target, or both, cause from one block.
//! The host numbers it once, and after that the whole row costs one look-up and one token.
//!
//! # Example
//! This loop has four blocks, A to D. `%rdx` holds 0x1000.
//!
//! ```text
//! A  1000  test %eax, %eax
//!    1002  je   1009
//! B  1004  call 100b
//! C  1009  jmp  *%rdx
//! D  100b  ret
//! ```
//!
//! It runs four times, and the `je` is taken only the third time. The `je` gives a TNT bit, T or
//! N. The direct `call` gives nothing, the compressed `ret` gives a T, and the `jmp` gives a TIP.
//! The output needs no times, so the bits and the target after them make one key. The key is
//! looked up in the table of the current block, which is A each time.
//!
//! ```text
//! pass  packets           key       in A's table?  token
//! 1     TNT NT, TIP 1000  NT, 1000  no: learn it   4
//! 2     TNT NT, TIP 1000  NT, 1000  yes            4
//! 3     TNT T,  TIP 1000  T,  1000  no: learn it   6
//! 4     TNT NT, TIP 1000  NT, 1000  yes            4
//! ```
//!
//! To learn a key, the decoder walks the code, and asks the host for a number (a *step*) for each
//! new edge and for the whole path. Say that the host counts from 0:
//!
//! ```text
//! pass 1  step 0 = edge A to B (N)       pass 3  step 5 = edge A to C (T)
//!         step 1 = edge B to D (call)            step 6 = path 5, 3
//!         step 2 = edge D to C (T)
//!         step 3 = edge C to A (TIP)
//!         step 4 = path 0, 1, 2, 3
//! ```
//!
//! The host gets the tokens 4, 4, 6, 4 for 14 edges. Passes 2 and 4 touch no code and no block,
//! because the cached path also holds its effect on the return stack, and points to the table in
//! which to look up the next key. Here the call and the return cancel, and that table is A's.
//!
//! If the output needs times, any TNT or TIP may have a time of its own, so each packet makes one
//! key. Pass 2 then takes two look-ups: NT at A, which leads to C, and 1000 at C.
//!
//! # Files
//! - `key`, `path`, `table` and `cache`: what is cached, and where.
//! - `learn`: works out a path that is not cached yet.
//! - `cursor`: moves from path to path, for both inner loops.
//! - `packet_loop`: the inner loop that takes one packet at a time, and can report times.
//! - `tnt_batch`: the faster inner loop for output without times. `packet_run` reads its input.
//! - `driver`: decides which loop runs, and does what they share.

mod cache;
mod cursor;
mod driver;
mod key;
mod learn;
mod packet_loop;
mod packet_run;
mod path;
mod table;
mod tnt_batch;

pub use cache::PathCache;
pub use tnt_batch::BatchBuffers;
