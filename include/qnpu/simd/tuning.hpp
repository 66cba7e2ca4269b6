// The numbers that were found by timing. None of them changes a result.
//
// All were measured on an AMD EPYC of the Zen 3 generation, on the tier `avx2`. A number that is
// measured elsewhere names its processor. Sizes that follow from a kernel's registers or from a
// proof stay with that kernel.
#pragma once

#include <cstdint>

namespace qnpu::tuning {

// The caches that the kernels assume.

inline constexpr std::int64_t cache_line = 64;
inline constexpr std::int64_t l1_ways = 8;
inline constexpr std::int64_t l1_way_bytes = 4096;
inline constexpr std::int64_t l1_bytes = l1_ways * l1_way_bytes;
inline constexpr std::int64_t l2_bytes = 512 << 10;
inline constexpr std::int64_t l3_bytes = 32 << 20;
inline constexpr std::int64_t page_bytes = 4096;
/// How many rows the processor's prefetcher follows through memory at once.
inline constexpr std::int64_t prefetched_rows = 16;

/// The walk over packets, and the elementwise operators.
namespace elementwise {

/// A run that moves so many bytes leaves the last cache before anything reads its output, which is
/// then better written past the cache.
inline constexpr std::int64_t streamed_bytes = l3_bytes;
/// How far ahead such a run fetches its inputs.
inline constexpr std::int64_t prefetch_bytes = 2048;
/// Such a run reads distant parts in turn: how many, and the elements of a turn, for inputs of up
/// to two bytes and for wider ones. Vectors of 64 bytes take the first pair for all (Zen 5).
inline constexpr std::int64_t narrow_streams = 2;
inline constexpr std::int64_t narrow_turn = 1024;
inline constexpr std::int64_t wide_streams = 4;
inline constexpr std::int64_t wide_turn = 384;
/// The packets of bytes, and of floats, from which it pays to align the stores.
inline constexpr std::int64_t aligned_byte_packets = 64;
inline constexpr std::int64_t aligned_float_packets = 16;
/// Ties fewer packets apart are frequent, and up to so many packets then skip the estimate.
inline constexpr std::int64_t packets_between_ties = 4;
inline constexpr std::int64_t most_exact_packets = 64;
/// The elements that repay each search for a cheaper formula.
inline constexpr std::int64_t estimate_elements = 512;
inline constexpr std::int64_t tie_formula_elements = 2048;
inline constexpr std::int64_t fine_estimate_elements = 16384;
inline constexpr std::int64_t affine_elements = 65536;
/// Short runs of each channel get a table of slots if they repeat so often, within so many
/// elements.
inline constexpr std::int64_t least_slot_repeats = 4;
inline constexpr std::int64_t most_slots = 16384;
/// How many floats ahead a quantization of short runs fetches.
inline constexpr std::int64_t foresight = 256;
/// A broadcast writes an operand out in blocks of so many bytes. It does so column by column for
/// at least `least_gathered_rows` of at most `longest_gathered_row`.
inline constexpr std::int64_t broadcast_bytes = l1_bytes / 4;
inline constexpr std::int64_t least_gathered_rows = 16;
inline constexpr std::int64_t longest_gathered_row = 24;
/// A longer softmax row of bytes becomes a table.
inline constexpr std::int64_t longest_short_row = 512;
/// Rows of up to so many bytes are estimated, if there are so many bytes in all (Zen 5).
inline constexpr std::int64_t longest_estimated_row = 128;
inline constexpr std::int64_t least_estimated_codes = 256;

/// Up to so many codes, dequantizing by a plain loop ends before a kernel would.
inline constexpr std::uint64_t few_codes = 512;

}  // namespace elementwise

/// The matrix multiply, and what it shares with the depthwise convolution.
namespace conv {

/// A block's packed input, and the range of its pixels.
inline constexpr std::int64_t block_bytes = l1_bytes / 2;
inline constexpr std::int64_t fewest_block_pixels = 128;
inline constexpr std::int64_t most_block_pixels = 512;
/// The next panel is fetched during at least so many tiles, and by at most so many cache lines
/// each: the processor cannot track a longer burst.
inline constexpr std::int64_t least_prefetching_tiles = 4;
inline constexpr std::int64_t most_prefetched_lines = 64;
/// How far ahead a few pixels fetch int8 weights, and with vectors of 64 bytes (Zen 5).
inline constexpr std::uintptr_t weight_lead_bytes = 2048;
inline constexpr std::uintptr_t wide_weight_lead_bytes = 512;
/// How far ahead, at least, the product of one point or one tap fetches weights (Zen 5).
inline constexpr std::int64_t product_lead_bytes = 16384;
/// Going tap by tap needs so many inputs. It costs so many steps for each tap, or more beside byte
/// dot products, and must leave at most this share of the work (Zen 5).
inline constexpr std::int64_t least_tap_inputs = 16;
inline constexpr std::int64_t steps_per_tap = 4;
inline constexpr std::int64_t byte_steps_per_tap = 8;
inline constexpr std::int64_t most_percent_by_taps = 96;
/// So many edges are cut off each side of an image, at most. These are the cycles that it takes to
/// start such a region, a panel, and the packing of a row (Zen 5), and its speed (Zen 3).
inline constexpr int most_edges = 2;
inline constexpr std::int64_t region_cycles = 200;
inline constexpr std::int64_t panel_cycles = 80;
inline constexpr std::int64_t packed_row_cycles = 25;
inline constexpr std::int64_t packed_bytes_per_cycle = 10;
/// A plan for one call needs so many products of a batch to repay the search for regions (Zen 5).
inline constexpr std::int64_t planned_region_products = 65536;
/// For a few pixels, so many weights load faster as one byte each than as two. They also repay
/// splitting the left side of a plain product (Zen 5).
inline constexpr std::int64_t fewest_awaited_weights = l1_bytes / 2;
/// Where inputs are split, so many rows of a matrix count as a few pixels.
inline constexpr std::int64_t few_split_rows = 3;
/// Up to so many pixels split their inputs, where split weights would leave the cache, and so many
/// rows of a matrix, which has no padding to skip (Zen 5).
inline constexpr std::int64_t most_split_pixels = 8;
inline constexpr std::int64_t most_split_rows = 24;
/// With no more, a few rows are multiplied before blocks would have been set up (Zen 5).
inline constexpr std::int64_t few_rows_products = 49152;
/// From so many steps, two rows go by two panels at once (Zen 5).
inline constexpr std::int64_t two_panel_steps = 24;
/// Winograd's method is considered from so many inputs, and for one call from so many pixels.
inline constexpr std::int64_t winograd_inputs = 4;
inline constexpr std::int64_t winograd_once_pixels = 48;
/// Its costs in products of one batch: to transform a batch of one cell of a square, to start a
/// strip of squares, and for a plan to transform a batch of weights.
inline constexpr std::int64_t cell_transform = 12;
inline constexpr std::int64_t winograd_strip = 700;
inline constexpr std::int64_t weight_transform = 14;
/// The weights of larger squares come from further away: one more product for so many cells.
inline constexpr std::int64_t cells_per_weight_load = 15;
/// Beside byte dot products it needs so many inputs and squares. Weights beyond the second-level
/// cache then take as long to load as so many squares to multiply (Zen 5).
inline constexpr std::int64_t inputs_beside_bytes = 32;
inline constexpr std::int64_t squares_beside_bytes = 4;
inline constexpr std::int64_t uncached_squares = 12;
/// To add up the lanes of a folded tile costs so many products for each of its steps (Zen 5).
inline constexpr std::int64_t unfolding_products = 2;
/// With split weights it costs so many for each pair of channels, and so many more because the
/// sums go through memory (Zen 5).
inline constexpr std::int64_t pair_products = 2;
inline constexpr std::int64_t unfused_products = 2;
/// A step of split weights is twice as deep as one of int16, and takes so many quarters of its
/// time.
inline constexpr std::int64_t split_step_quarters = 7;
/// So many inputs always fill the steps of split weights well enough.
inline constexpr std::int64_t filling_inputs = 32;
/// So many outputs repay the sums of the windows that split weights with a zero point need (Zen 5).
inline constexpr std::int64_t window_sum_outputs = 64;
/// A scale with fewer bits after the point makes too many ties for estimates.
inline constexpr std::int64_t fewest_fraction_bits = 9;
/// A band of an NCHW image: its elements, and its fewest pixels.
inline constexpr std::int64_t band_elements = l2_bytes / 8;
inline constexpr std::int64_t fewest_band_pixels = 96;

}  // namespace conv

/// The depthwise convolution.
namespace depthwise {

/// With one input channel and so many outputs, a matrix multiply is faster.
inline constexpr std::int64_t gemm_outputs = 8;
/// With a stride it is also faster on fewer columns than this for each output (Zen 5).
inline constexpr std::int64_t gemm_columns = 12;
/// Strided pixels that fill less of their blocks are copied side by side (Zen 5).
inline constexpr std::int64_t least_sliding_percent = 55;
inline constexpr std::int64_t least_stored_percent = 68;
/// The rows of a band. Where rows are long there are half as many, or `copied_band_rows`.
inline constexpr std::int64_t sliding_band_rows = 16;
inline constexpr std::int64_t stored_band_rows = 32;
inline constexpr std::int64_t copied_band_rows = 8;
/// The bytes from which a row is long: one that is read where it lies, and one that is copied.
inline constexpr std::int64_t long_row_bytes = l1_bytes / 2;
inline constexpr std::int64_t long_copied_row_bytes = 1024;
/// A part wants so many rows, or twice as many if it could have `blocks_per_part` instead.
inline constexpr std::int64_t rows_per_part = 6;
inline constexpr std::int64_t blocks_per_part = 8;
/// A block's weights cost as much as so many of its rows. Rows are counted up to a limit.
inline constexpr std::int64_t weights_in_rows = 16;
inline constexpr std::int64_t most_counted_rows = 64;

}  // namespace depthwise

/// The pools and the mean.
namespace pool {

/// A tile's reduced rows, and a stack of transposed planes.
inline constexpr std::int64_t tile_bytes = l1_bytes / 2;
inline constexpr std::int64_t transposed_bytes = l1_bytes;
/// Shorter runs spend more time adding up their lanes than filling them.
inline constexpr std::int64_t shortest_run = 32;
/// Planes are transposed if there are so many, and they are narrower and smaller than this.
inline constexpr std::int64_t least_planes = 16;
inline constexpr std::int64_t narrow_plane_columns = 48;
inline constexpr std::int64_t small_plane_cells = 4096;
/// A stack of them is a multiple of the first number, up to the second.
inline constexpr std::int64_t stack_planes = 32;
inline constexpr std::int64_t most_stack_planes = 1024;
/// Global pools of smaller images go side by side in one row.
inline constexpr std::int64_t small_image_elements = 256;
/// From so many rows, bytes are added in pairs.
inline constexpr std::int64_t least_paired_rows = 6;
/// Rows that lie further apart are each a stream of their own.
inline constexpr std::int64_t stream_distance = 1024;
/// The pixels that a batch of channels slides over at a time.
inline constexpr std::int64_t slide_pixels = 8;
/// A maximum of so few pixels is done before two passes would have started.
inline constexpr std::int64_t few_pixels = 32;

}  // namespace pool

/// The strided copy. A unit is what is contiguous on both sides.
namespace copy {

/// From so many bytes written, source and destination push each other out of the second-level
/// cache, and out of the last.
inline constexpr std::int64_t beyond_l2_bytes = 2 * l2_bytes;
inline constexpr std::int64_t beyond_l3_bytes = 3 * l3_bytes / 8;
/// Up to so many units, the plain loop is done before a kernel's tables are ready: units of 1, 2, 4
/// or 8 bytes, and others.
inline constexpr std::int64_t few_fixed_units = 200;
inline constexpr std::int64_t few_units = 24;
/// From this length, the C library may copy a unit by an instruction that is slow to start (Zen 3).
inline constexpr std::int64_t few_units_length = 2048;
/// The plain loop goes by strips of so many units, or of `short_side` where their stride is a
/// multiple of `conflicting_stride`, and by bands of so many rows (Zen 5).
inline constexpr std::int64_t plain_strip = 256;
inline constexpr std::int64_t conflicting_stride = 512;
inline constexpr int plain_band = 512;
/// Its inner loops read at most so many pages, or strips of so many, where the next loop uses each
/// page so often (Zen 3).
inline constexpr std::int64_t most_plain_pages = 48;
inline constexpr std::int64_t plain_strip_pages = 32;
inline constexpr std::int64_t least_page_uses = 12;
/// It writes at least so many bytes in a row before it turns to the loop that reads nearest.
inline constexpr std::int64_t least_plain_written_bytes = 12;
/// Fewer rows than this cost it more in starting than in running (Zen 3).
inline constexpr std::int64_t few_plain_rows = 8;
/// Up to so many elements, `convert` makes no plan: for any copy, for a matrix, for more axes, and
/// without kernels (Zen 3).
inline constexpr std::int64_t few_elements = 256;
inline constexpr std::int64_t few_matrix_elements = 512;
inline constexpr std::int64_t few_permuted_elements = 1024;
inline constexpr std::int64_t few_plain_elements = 2048;
/// Nor does it for so many contiguous runs, which it copies whole from that length.
inline constexpr std::int64_t few_plain_runs = 64;
inline constexpr std::int64_t least_plain_run = 8;
/// A thread's share of a loop is long from so many bytes, and is cut on cache lines from so many
/// steps.
inline constexpr std::int64_t long_share_bytes = 4096;
inline constexpr std::int64_t aligned_share_steps = 1024;
/// From here on the C library's copy may know a better way for the processor.
inline constexpr std::int64_t long_unit = 32768;
/// The partial cache lines at the ends of a shorter unit would cost more than streaming gains.
inline constexpr std::int64_t streamed_unit = 1024;
/// A side of a block of single units grows to the first length, and is cut at the second. Units
/// of over 16 bytes need fewer rows. Only so many units repay longer tables of rows.
inline constexpr std::int64_t wanted_side = 32;
inline constexpr std::int64_t short_side = 64;
inline constexpr std::int64_t wanted_long_unit_rows = 8;
inline constexpr std::int64_t long_table_units = 16384;
/// A stack of small matrices stays cached up to so many units.
inline constexpr std::int64_t cached_stack_units = 4096;
/// Planes are joined past the cache in pieces of so many bytes.
inline constexpr std::int64_t joined_piece_bytes = 4096;
/// Two boxes and their destinations fit the second-level cache. The next one is fetched between
/// slices.
inline constexpr std::int64_t box_bytes = l2_bytes / 8;
inline constexpr std::int64_t slice_bytes = 1536;
/// Units so long need no boxes, and nor do a few planes of so many bytes (Zen 5).
inline constexpr std::int64_t least_unboxed_unit = 256;
inline constexpr std::int64_t least_stream_bytes = 1000;
/// Where units move alone, that holds for joining up to so many planes (Zen 5).
inline constexpr std::int64_t most_joined_streams = 4;
/// Nor do stretches of up to so many bytes, in order (Zen 5), or so many on some tiers (Zen 3).
inline constexpr std::int64_t sequential_bytes = 3 * cache_line;
inline constexpr std::int64_t long_sequential_bytes = 2048;
/// Nor, on some tiers, do units of so many bytes (Zen 3).
inline constexpr std::int64_t least_followed_unit = 24;
/// Nor there does a matrix of so many bytes, if one of its sides is few streams (Zen 3).
inline constexpr std::int64_t least_followed_matrix = 512;
/// The processor follows so many rows or columns at once. More need boxes or strips (Zen 3).
inline constexpr std::int64_t most_even_streams = 24;

// Costs, in quarter cycles for 16 bytes unless they say otherwise.

/// Single units of 3 bytes, and of 16.
inline constexpr std::int64_t triples_cost = 30;
inline constexpr std::int64_t lanes_cost = 8;

/// A gather that loads each element of `size` bytes alone. A small copy also pays for its tables.
constexpr std::int64_t element_gather_cost(int size, std::int64_t bytes) {
  constexpr int store = 2;
  constexpr int loads_of_bytes = 38;
  constexpr int tables = 4000;
  return store + loads_of_bytes / size + (bytes < 4096 ? tables / static_cast<int>(bytes) : 0);
}

/// A gather that picks 16 bytes out of so many windows. A small copy also pays for their patterns.
constexpr std::int64_t window_gather_cost(std::int64_t windows, std::int64_t bytes) {
  constexpr std::int64_t store = 9;
  constexpr std::int64_t window = 4;
  constexpr std::int64_t pattern = 12000;
  return store + window * windows + (bytes < 65536 ? pattern * (windows + 1) / bytes : 0);
}

/// The bytes of the rows of such a gather. More take longer to prepare, and leave fewer columns to
/// step between.
constexpr std::int64_t window_gather_bytes(std::int64_t windows, std::int64_t bytes) {
  return 48 + bytes / (48 * windows);
}

/// The least copy that repays each gather.
inline constexpr std::int64_t least_window_gather_bytes = 1024;
inline constexpr std::int64_t least_gather_units = 128;
/// A gather of elements wants so many rows, or more where its last four would overlap. It goes
/// along a loop of at least so many steps, in strips (Zen 3).
inline constexpr std::int64_t wanted_gather_rows[] = {16, 28};
inline constexpr std::int64_t long_gather_loop = 8;
inline constexpr std::int64_t gather_strip = 32;
/// From memory, a strip of more bytes takes its lines in a burst, and leaves the prefetcher idle.
inline constexpr std::int64_t far_gather_bytes = 1280;
/// In quarter cycles: starting a matrix, and a tile, with whole registers and with parts of one.
inline constexpr std::int64_t matrix_cost = 40;
inline constexpr std::int64_t tile_cost = 6;
inline constexpr std::int64_t small_matrix_cost = 12;
inline constexpr std::int64_t small_tile_cost = 4;

// A transposition beyond the second-level cache. A row is a run of the source.

/// A row up to this length ends before the prefetcher has gained much.
inline constexpr std::int64_t short_stream_bytes = 512;
/// With more rows, long ones are fastest in strips, even where a store fills a cache line.
inline constexpr std::int64_t many_rows = 64;
/// The bytes that a strip gives each column: in the second-level cache, beyond it, and where all
/// columns start on a cache line. The last is halved for elements of 2 bytes.
inline constexpr std::int64_t near_strip_bytes = 512;
inline constexpr std::int64_t far_strip_bytes = 256;
inline constexpr std::int64_t aligned_strip_bytes = 2 * cache_line;
/// A block's rows have so many bytes. They have so many columns where they come from memory, and
/// where strips are short.
inline constexpr std::int64_t block_row_bytes = 1024;
inline constexpr std::int64_t streamed_columns = 1024;
inline constexpr std::int64_t short_strip_columns = 128;

}  // namespace copy

/// A conversion through a buffer.
namespace convert {

/// So few channels go by way of planes, from so many pixels.
inline constexpr std::int64_t most_plane_channels = 8;
inline constexpr std::int64_t least_plane_pixels = 256;
/// A side needs no copy if its runs are this long: the side whose order the buffer has, and the
/// other.
inline constexpr std::int64_t own_side_run = 32;
inline constexpr std::int64_t other_side_run = 128;
/// So many pixels repay the pattern that pads them.
inline constexpr std::int64_t least_padded_pixels = 128;
/// The runs that a block usually crosses.
inline constexpr std::int64_t runs_per_block = cache_line;

}  // namespace convert

/// The number formats, on Zen 5.
namespace formats {

/// A tile is read in a burst and then worked on, so the next ones are asked for meanwhile.
inline constexpr std::uintptr_t prefetch_bytes = 4096;

}  // namespace formats

}  // namespace qnpu::tuning
