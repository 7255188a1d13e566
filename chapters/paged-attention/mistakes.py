"""The mistakes that the tests of the elective paged-attention can name."""

from minillm.course.mistakes import Mistake

FIRST = "first = pages.length - len(rows)"
ROW = "row.reshape(kv_heads, head_size)"

MASKING = "np.where(mask, scores, -np.inf)"
HIGHEST = "scores.max(axis=2, keepdims=True)"
WEIGHTS = "np.exp(scores - finite(highest))"
TOTAL = "weights.sum(axis=2, keepdims=True)"

NEW_HIGHEST = "np.maximum(first.highest, second.highest)"
FIRST_SCALE = "np.exp(first.highest - finite(highest))"
SECOND_SCALE = "np.exp(second.highest - finite(highest))"
NEW_TOTAL = "first_scale * first.total + second_scale * second.total"
NEW_WEIGHTED = "first_scale * first.weighted + second_scale * second.weighted"

USED = "min(page_size, keys.length - start)"
PAGE_MASK = "mask[:, start : start + used]"
PAGE_SUMMARY = f"summarise(queries, k, v, {PAGE_MASK})"
MERGE = f"summary = merge(summary, {PAGE_SUMMARY})"
SAFE_TOTAL = "np.where(summary.total == 0, 1, summary.total)"
PAGE_STARTS = "range(0, keys.length, page_size)"
KEYS = "share_kv_heads(keys.memory[page, :, :used], heads)"
VALUES = "share_kv_heads(values.memory[page, :, :used], heads)"

LEAVE_IDLE = "self.idle.pop(page, None)"
COUNT_UP = "self.ref_counts[page] += 1"
STILL_USED = "if self.ref_counts[page] > 0:"
TO_IDLE = "self.idle[page] = None"
EVICT = "page, _ = self.idle.popitem(last=False)"
FORGET = "del self.page_with[page_hash]"

MISTAKES = [
    Mistake(
        "store",
        "stored_from_position_0",
        {FIRST: "first = 0"},
        "You always write from position 0, over the tokens that are already cached. The new tokens "
        "are the last T of the S tokens, so the first of them is at position S - T.",
    ),
    Mistake(
        "store",
        "stored_after_the_length",
        {FIRST: "first = pages.length"},
        "You start to write at position `pages.length`. Unlike the length in chapter 09, it "
        "already counts the new tokens, so the first of them is at position S - T.",
    ),
    Mistake(
        "store",
        "length_from_the_table",
        {FIRST: "first = len(pages.table) * page_size - len(rows)"},
        "You take the sequence's length from the size of its page table. But the last page may be "
        "partly empty, and the table may end with spare pages. The length S is `pages.length`.",
    ),
    Mistake(
        "store",
        "table_ignored",
        {"pages.table[index]": "index"},
        "You use position // page_size as a page of the memory. It is an index into the page "
        "table, and the table's entry is the page.",
    ),
    Mistake(
        "store",
        "always_the_last_page",
        {"pages.table[index]": "pages.table[-1]"},
        "You write every token into the table's last page. A chunk can cross several pages, and "
        "the table may end with spare ones, so look up the page for each position.",
    ),
    Mistake(
        "store",
        "table_counted_from_its_end",
        {"pages.table[index]": "pages.table[index - (pages.length - 1) // page_size - 1]"},
        "You take the table's last page for the page of the last token. But the table may end with "
        "spare pages, so count from its start: position p is in entry p // page_size.",
    ),
    Mistake(
        "store",
        "one_page_for_the_chunk",
        {"pages.table[index]": "pages.table[first // page_size]"},
        "All the tokens go into the page of the first one. A chunk can cross the end of a page, so "
        "look up the page for each position.",
    ),
    Mistake(
        "store",
        "offset_from_the_row_number",
        {":, offset]": ":, (position - first) % page_size]"},
        "The page is right, but you compute the offset from the row's number in the chunk. Compute "
        "both from the token's position in the whole sequence.",
    ),
    Mistake(
        "store",
        "stored_one_too_late",
        {FIRST: f"{FIRST} + 1"},
        "Each token is written one position too late. Positions count from 0, so the last of S "
        "tokens is at position S - 1.",
    ),
    Mistake(
        "store",
        "stored_one_too_early",
        {FIRST: f"{FIRST} - 1"},
        "Each token is written one position too early. The first new token is at position S - T.",
    ),
    Mistake(
        "store",
        "heads_interleaved",
        {ROW: "row.reshape(head_size, kv_heads).T"},
        "The KV heads get the wrong numbers: you give them the row's columns in turns. Head 0 has "
        "the first d columns, and head 1 the next d, so reshape the row to [G, d].",
    ),
    Mistake(
        "store",
        "tokens_and_heads_mixed",
        {
            ROW: "rows[max(index * page_size - first, 0) : (index + 1) * page_size - first]"
            ".reshape(kv_heads, -1, head_size)[:, min(offset, position - first)]"
        },
        "When n rows go into one page, their tokens and heads get mixed up. A reshape keeps the "
        "order of the numbers, so it cannot turn [n, G·d] into [G, n, d]. Reshape the rows to "
        "[n, G, d], and then swap the first two axes.",
    ),
    Mistake(
        "store",
        "row_not_split",
        {ROW: "row"},
        "You write a row of G·d numbers into a place that has the shape [G, d]. Reshape it first.",
    ),
    Mistake(
        "store",
        "offset_on_the_head_axis",
        {":, offset]": "offset]"},
        "You use the offset on axis 1 of the memory, which is the KV head. The memory has the "
        "shape [P, G, page size, d], so a token's place is memory[page, :, offset].",
    ),
    Mistake(
        "store",
        "written_to_a_copy",
        {"pages.memory[pages": "pages.memory.copy()[pages"},
        "The memory is unchanged. Indexing with a list or an array makes a copy, so a second index "
        "after it writes into that copy. Put all the indices in one pair of brackets.",
    ),
    Mistake(
        "summarise",
        "scale_left_out",
        {" / math.sqrt(q.shape[2])": ""},
        "Your scores are not divided by √d. They are the same scores as in chapter 03.",
    ),
    Mistake(
        "summarise",
        "weights_normalised",
        {"weights @ v": "weights @ v / np.maximum(total, 1)"},
        "Your `weighted` is already divided by the total, as in a whole softmax. Other pages will "
        "add to the total, so the division must wait until the end.",
    ),
    Mistake(
        "summarise",
        "nan_for_no_keys",
        {"finite(highest)": "highest"},
        "A query that sees no key gets NaN, because you compute -inf - (-inf). Subtract "
        "`finite(highest)`, so that its weights are exp(-inf) = 0.",
    ),
    Mistake(
        "summarise",
        "finite_highest_returned",
        {"Summary(highest,": "Summary(finite(highest),"},
        "A query that sees no key gets a `highest` of 0. Then `merge` would prefer that 0 to a "
        "real score of -1000. Use `finite` only in the subtraction, and return -inf.",
    ),
    Mistake(
        "summarise",
        "highest_at_least_0",
        {HIGHEST: "scores.max(axis=2, keepdims=True, initial=0)"},
        "Your `highest` is never below 0. If all the scores are negative, it must be negative too, "
        "and with no keys it must be -inf.",
    ),
    Mistake(
        "summarise",
        "highest_before_the_mask",
        {
            f"    scores = {MASKING}\n": "",
            WEIGHTS: f"np.exp({MASKING} - highest)",
        },
        "Your `highest` includes the scores of hidden keys. If one of them is very high, all the "
        "other weights are rounded to 0. Apply the mask first.",
    ),
    Mistake(
        "summarise",
        "mask_ignored",
        {MASKING: "scores"},
        "The mask has no effect, so hidden keys count too. Give them a score of -inf.",
    ),
    Mistake(
        "summarise",
        "hidden_scores_are_0",
        {MASKING: "scores * mask"},
        "Hidden keys get a score of 0, which still has a weight. Give them a score of -inf.",
    ),
    Mistake(
        "summarise",
        "mask_inverted",
        {MASKING: "np.where(mask, -np.inf, scores)"},
        'You hide the keys that the query may see. True in the mask means "may see".',
    ),
    Mistake(
        "summarise",
        "lowest_float_for_hidden",
        {
            MASKING: "np.where(mask, scores, np.finfo(np.float32).min)",
            WEIGHTS: f"{WEIGHTS} * mask",
        },
        "A query that sees no key gets the lowest float32 as its `highest`, as in chapter 03. A "
        "`Summary` marks that case with -inf, so give hidden keys a score of -inf.",
    ),
    Mistake(
        "summarise",
        "hidden_keys_weigh_1",
        {MASKING: "np.where(mask, scores, np.finfo(np.float32).min)"},
        "If a query sees no key, all your hidden scores equal the highest, so each gets a weight "
        "of exp(0) = 1. Give hidden keys a score of -inf, and subtract `finite(highest)`.",
    ),
    Mistake(
        "summarise",
        "highest_not_subtracted",
        {WEIGHTS: "np.exp(scores)"},
        "Your weights are exp(score), which overflows for high scores. A weight is "
        "exp(score - highest).",
    ),
    Mistake(
        "summarise",
        "one_highest_for_all",
        {HIGHEST: f"np.full_like({HIGHEST}, scores.max())"},
        "You take one maximum for all the heads and queries. Each query in each head needs its "
        "own, so take the maximum along the axis of the keys.",
    ),
    Mistake(
        "summarise",
        "total_without_its_axis",
        {TOTAL: "weights.sum(axis=2)"},
        "Your `total` has the shape [H, T]. It must be [H, T, 1], so pass keepdims=True.",
    ),
    Mistake(
        "summarise",
        "weights_returned",
        {"weights @ v": "weights"},
        "You return the weights themselves as `weighted`. It is the sum of weight · value.",
    ),
    Mistake(
        "merge",
        "not_rescaled",
        {NEW_TOTAL: "first.total + second.total", NEW_WEIGHTED: "first.weighted + second.weighted"},
        "You add the two summaries as they are. But each has subtracted its own highest score, so "
        "first multiply each by exp(its own highest - the new highest).",
    ),
    Mistake(
        "merge",
        "weighted_not_rescaled",
        {NEW_WEIGHTED: "first.weighted + second.weighted"},
        "You rescale the totals, but not the weighted sums. Both are made of the same weights, so "
        "both need the same factors.",
    ),
    Mistake(
        "merge",
        "total_not_rescaled",
        {NEW_TOTAL: "first.total + second.total"},
        "You rescale the weighted sums, but not the totals. Both are made of the same weights, so "
        "both need the same factors.",
    ),
    Mistake(
        "merge",
        "only_the_first_rescaled",
        {SECOND_SCALE: "1"},
        "You rescale only the first summary. The second has subtracted its own highest score, "
        "which may be the lower of the two, so it needs a factor too.",
    ),
    Mistake(
        "merge",
        "only_the_second_rescaled",
        {FIRST_SCALE: "1"},
        "You rescale only the second summary. The first may have the lower highest score, so it "
        "needs a factor too.",
    ),
    Mistake(
        "merge",
        "exponent_reversed",
        {
            FIRST_SCALE: "np.exp(finite(highest) - first.highest)",
            SECOND_SCALE: "np.exp(finite(highest) - second.highest)",
        },
        "Your factor makes the summary with the lower scores larger, and it must make it smaller. "
        "The exponent is its own highest minus the new highest, which is never above 0.",
    ),
    Mistake(
        "merge",
        "nan_for_two_empty_summaries",
        {
            FIRST_SCALE: "np.exp(first.highest - highest)",
            SECOND_SCALE: "np.exp(second.highest - highest)",
        },
        "If a query saw no key in either summary, you compute -inf - (-inf), which is NaN. "
        "Subtract `finite(highest)`.",
    ),
    Mistake(
        "merge",
        "exp_before_the_subtraction",
        {
            FIRST_SCALE: "np.exp(first.highest) / np.exp(finite(highest))",
            SECOND_SCALE: "np.exp(second.highest) / np.exp(finite(highest))",
        },
        "You take the exp of a highest score itself, which becomes inf or 0 when the score is far "
        "from 0. Subtract the new highest first, and take the exp of the difference.",
    ),
    Mistake(
        "merge",
        "finite_on_both_sides",
        {
            FIRST_SCALE: "np.exp(finite(first.highest) - finite(highest))",
            SECOND_SCALE: "np.exp(finite(second.highest) - finite(highest))",
        },
        "You also replace an empty summary's own -inf with 0. If the other scores are far below 0, "
        "its factor overflows, and inf · 0 is NaN. Use `finite` only on the number that you "
        "subtract.",
    ),
    Mistake(
        "merge",
        "finite_before_the_maximum",
        {NEW_HIGHEST: "np.maximum(finite(first.highest), finite(second.highest))"},
        "An empty summary counts as a highest score of 0, which then wins over real scores below "
        "0. Take the maximum of the two `highest` fields as they are.",
    ),
    Mistake(
        "merge",
        "finite_maximum_returned",
        {"Summary(highest,": "Summary(finite(highest),"},
        "If a query saw no key in either summary, your `highest` is 0. It must stay -inf, so use "
        "`finite` only in the subtraction.",
    ),
    Mistake(
        "merge",
        "divided_too_early",
        {"total, weighted)": "total, weighted / np.maximum(total, 1))"},
        "You divide `weighted` by the total. More pages may follow, so the division is done only "
        "once, at the end of `paged_attention`.",
    ),
    Mistake(
        "merge",
        "highest_not_updated",
        {"Summary(highest,": "Summary(first.highest,"},
        "You return the first summary's `highest`. Return the higher of the two, since that is "
        "what the new weights have subtracted.",
    ),
    Mistake(
        "merge",
        "pythons_max",
        {"np.maximum(": "max("},
        "Each query has its own highest score, so compare the two arrays element by element, with "
        "np.maximum. Python's `max` and `if` take only one number.",
    ),
    Mistake(
        "paged_attention",
        "only_the_last_page",
        {MERGE: f"summary = {PAGE_SUMMARY}"},
        "Your queries attend only to the last page. Merge each page's summary with the summary so "
        "far, and keep the result.",
    ),
    Mistake(
        "paged_attention",
        "only_the_first_page",
        {PAGE_STARTS: "[0]"},
        "Your queries attend only to the first page. Divide and return after the loop has ended.",
    ),
    Mistake(
        "paged_attention",
        "pages_in_memory_order",
        {"keys.table[start // page_size]": "start // page_size"},
        "You read the pages 0, 1, 2, … of the memory, which belong to other sequences. Look up "
        "each page's number in the table.",
    ),
    Mistake(
        "paged_attention",
        "partial_page_left_out",
        {PAGE_STARTS: "range(0, keys.length - page_size + 1, page_size)"},
        "You leave out the last page unless it is full. S // page_size rounds down, but a page "
        "that holds even one token must be read.",
    ),
    Mistake(
        "paged_attention",
        "whole_last_page",
        {USED: "page_size"},
        "You pass all of the last page to `summarise`, although it is only partly filled. Cut its "
        "keys and values to the tokens that are left of the S.",
    ),
    Mistake(
        "paged_attention",
        "full_last_page_is_empty",
        {USED: "page_size if start + page_size < keys.length else keys.length % page_size"},
        "S % page_size is 0 when the last page is exactly full, and you then read none of it. The "
        "number of tokens in a page is min(page_size, S - start).",
    ),
    Mistake(
        "paged_attention",
        "full_last_page_skipped",
        {PAGE_STARTS: f"{PAGE_STARTS}[: None if keys.length % page_size else -1]"},
        "You leave out the last page when it is exactly full. Note that S % page_size is 0 in that "
        "case. The number of tokens in a page is min(page_size, S - start).",
    ),
    Mistake(
        "paged_attention",
        "unused_part_only_masked",
        {
            USED: "page_size",
            PAGE_MASK: "np.pad(mask, ((0, 0), (0, used)))[:, start : start + used]",
        },
        "You hide the unused part of the last page with the mask, but you still read it. Its "
        "weight is 0, and 0 · NaN is NaN. Slice it off.",
    ),
    Mistake(
        "paged_attention",
        "first_columns_of_the_mask",
        {PAGE_MASK: "mask[:, :used]"},
        "Every page gets the mask's first columns. The mask has a column for each position, so a "
        "page that starts at position `start` needs the columns from `start` on.",
    ),
    Mistake(
        "paged_attention",
        "mask_columns_by_page_number",
        {
            USED: "mask[:, page * page_size : (page + 1) * page_size].shape[1]",
            PAGE_MASK: "mask[:, page * page_size : (page + 1) * page_size]",
        },
        "You compute a page's positions from its number in the memory. They come from its index in "
        "the table: entry i starts at position i · page_size.",
    ),
    Mistake(
        "paged_attention",
        "spare_pages_read",
        {
            PAGE_STARTS: "range(0, len(keys.table) * page_size, page_size)",
            USED: f"max(0, {USED})",
        },
        "You loop over the whole table, which may end with spare pages that hold no token yet. "
        "Stop after S tokens.",
    ),
    Mistake(
        "paged_attention",
        "page_mask_ignored",
        {PAGE_MASK: "np.ones((len(q), used), bool)"},
        "Your queries see every key. Pass each page's columns of `mask` to `summarise`.",
    ),
    Mistake(
        "paged_attention",
        "not_divided",
        {"summary.weighted / total": "summary.weighted"},
        "You return the weighted sum itself. Its weights do not add up to 1 yet, so divide it by "
        "the total.",
    ),
    Mistake(
        "paged_attention",
        "zero_divided_by_zero",
        {SAFE_TOTAL: "summary.total"},
        "A query that sees no key has a total of 0, and 0 / 0 is NaN. Divide by 1 in that case, so "
        "that it gets zeros.",
    ),
    Mistake(
        "paged_attention",
        "keys_for_values",
        {"values.memory": "keys.memory"},
        "You read the values from `keys.memory`. They are in `values.memory`, in the same pages.",
    ),
    Mistake(
        "paged_attention",
        "kv_heads_in_turns",
        {
            KEYS: "np.resize(keys.memory[page, :, :used], (heads, used, head_size))",
            VALUES: "np.resize(values.memory[page, :, :used], (heads, used, head_size))",
        },
        "Your query heads take the KV heads in turns: 0, 1, 0, 1. The first H/G of them share KV "
        "head 0. Use chapter 07's `share_kv_heads`.",
    ),
    Mistake(
        "paged_attention",
        "kv_heads_not_shared",
        {KEYS: "keys.memory[page, :, :used]", VALUES: "values.memory[page, :, :used]"},
        "A page has G heads, and `summarise` needs H. Pass the page's keys and values through "
        "chapter 07's `share_kv_heads`.",
    ),
    Mistake(
        "paged_attention",
        "heads_not_merged",
        {"merge_heads(summary.weighted / total)": "summary.weighted / total"},
        "Your result has the shape [H, T, d]. Make it [T, H·d] with chapter 03's `merge_heads`.",
    ),
    Mistake(
        "share",
        "page_0_is_missing",
        {"page_hash not in self.page_with": "not self.page_with.get(page_hash)"},
        "You treat page 0 as missing, because 0 is false in an `if`. Test with `in`, or with "
        "`is None`.",
    ),
    Mistake(
        "share",
        "count_not_raised",
        {COUNT_UP: "pass"},
        "The shared pages' reference counts do not change. So a page could be given to another "
        "sequence while this one still reads it. Add 1 to each.",
    ),
    Mistake(
        "share",
        "count_set_to_1",
        {COUNT_UP: "self.ref_counts[page] = 1"},
        "You set the reference count to 1, which forgets the sequences that already use the page. "
        "Add 1 to it.",
    ),
    Mistake(
        "share",
        "gap_skipped",
        {"break": "continue"},
        "You go on after a hash that the pool does not have. The list becomes the start of a page "
        "table, so a page after the gap would stand at the wrong positions. Stop at the gap.",
    ),
    Mistake(
        "share",
        "left_in_idle",
        {LEAVE_IDLE: "pass"},
        "A shared page stays in `idle`, so it could be evicted while it is in use. Remove it.",
    ),
    Mistake(
        "share",
        "moved_to_the_end_of_idle",
        {LEAVE_IDLE: "page in self.idle and self.idle.move_to_end(page)"},
        "You move a shared page to the end of `idle`, where it can still be evicted. A page in use "
        "must not be in `idle` at all. `release` puts it back.",
    ),
    Mistake(
        "share",
        "assumed_to_be_idle",
        {LEAVE_IDLE: "del self.idle[page]"},
        "You remove every shared page from `idle`, but a page that is already in use is not there. "
        "`self.idle.pop(page, None)` works in both cases.",
    ),
    Mistake(
        "share",
        "nothing_after_a_gap",
        {"break": "return []"},
        "When a hash is missing, you return no pages at all. Return those that came before it.",
    ),
    Mistake(
        "release",
        "freed_while_in_use",
        {STILL_USED: "if False:"},
        "You free a page although another sequence still uses it. Only a page whose count has "
        "reached 0 may become idle or blank.",
    ),
    Mistake(
        "release",
        "first_page_first",
        {"reversed(table)": "table"},
        "The table's first page enters `idle` first, and so is evicted first. The later pages are "
        "useless without it. Go through the table backwards.",
    ),
    Mistake(
        "release",
        "table_reversed_in_place",
        {"reversed(table)": "table.reverse() or table"},
        "You change `table`, which belongs to the caller. Loop over `reversed(table)`.",
    ),
    Mistake(
        "release",
        "count_set_to_0",
        {"-= 1": "= 0"},
        "You set the reference count to 0, but other sequences may still use the page. Subtract 1.",
    ),
    Mistake(
        "release",
        "always_blank",
        {TO_IDLE: "self.blank.append(page)"},
        "A page with a hash goes into `blank`, where it would be overwritten while it can still be "
        "found by its hash. It belongs in `idle`. The dict whose keys are pages is `hash_of`.",
    ),
    Mistake(
        "release",
        "always_idle",
        {"self.blank.append(page)": TO_IDLE},
        "A page with no hash goes into `idle`, although no sequence could ever find it. It belongs "
        "in `blank`.",
    ),
    Mistake(
        "release",
        "page_lost",
        {"self.blank.append(page)": "pass"},
        "A page with no hash is in neither `blank` nor `idle` afterwards, so the pool has lost it. "
        "Put it in `blank`.",
    ),
    Mistake(
        "release",
        "idle_and_blank",
        {TO_IDLE: f"{TO_IDLE}; self.blank.append(page)"},
        "A page with a hash goes into both `idle` and `blank`, so it could be allocated twice. It "
        "belongs only in `idle`.",
    ),
    Mistake(
        "release",
        "hash_forgotten",
        {TO_IDLE: "del self.page_with[self.hash_of.pop(page)]; self.blank.append(page)"},
        "You remove a page's hash as soon as no sequence uses it, so a later prompt cannot reuse "
        "it. Keep the hash, and put the page in `idle`.",
    ),
    Mistake(
        "release",
        "stopped_at_a_shared_page",
        {"continue": "break"},
        "You stop at the first page that another sequence still uses. The counts of all the other "
        "pages in the table must go down too.",
    ),
    Mistake(
        "allocate",
        "count_not_set",
        {"self.ref_counts[page] = 1": "pass"},
        "The page's reference count stays 0, so `release` would make it -1. Set it to 1.",
    ),
    Mistake(
        "allocate",
        "evicted_hash_kept",
        {"self.hash_of.pop(page)": "None", FORGET: "pass"},
        "An evicted page keeps its hash. A later prompt would find it, and read the keys and "
        "values of another chat. Remove its entries from `hash_of` and from `page_with`.",
    ),
    Mistake(
        "allocate",
        "still_in_page_with",
        {FORGET: "pass"},
        "An evicted page is still in `page_with`. A later prompt would find it, and read the keys "
        "and values of another chat. Delete the entry for its hash.",
    ),
    Mistake(
        "allocate",
        "still_in_hash_of",
        {"self.hash_of.pop(page)": "self.hash_of[page]"},
        "An evicted page is still in `hash_of`, so `release` would later take it for a page that "
        "is worth keeping. Remove it from both dicts.",
    ),
    Mistake(
        "allocate",
        "newest_evicted",
        {"last=False": ""},
        "You evict the most recently used page. The least recently used is the first in `idle`, "
        "and `popitem(last=False)` takes it.",
    ),
    Mistake(
        "allocate",
        "evicted_before_blank",
        {"if self.blank:": "if self.blank and not self.idle:"},
        "You evict an idle page although a blank one is left, and so lose a prefix for no reason. "
        "Look in `blank` first.",
    ),
    Mistake(
        "allocate",
        "left_in_blank",
        {"self.blank.pop()": "self.blank[-1]"},
        "The page stays in `blank`, so the next call returns it again. Remove it with `pop`.",
    ),
    Mistake(
        "allocate",
        "evicted_page_left_in_idle",
        {EVICT: "page = next(iter(self.idle))"},
        "The evicted page stays in `idle`, so it would be evicted again while it is in use.",
    ),
    Mistake(
        "allocate",
        "pair_for_a_page",
        {"page, _ =": "page ="},
        "`popitem` returns a pair of a key and its value. The page is the first of the two.",
    ),
    Mistake(
        "allocate",
        "error_returned",
        {"raise OutOfPages": "return None"},
        "When every page is in use, you return None. Raise OutOfPages.",
    ),
]
