// Choosing a table's columns, which count from 0 here and from 1 for the user, and reading them as numbers.
#pragma once

#include "support/matrix.hpp"
#include "support/table.hpp"

namespace example {

using column_list = std::vector<std::size_t>;

/// Every column of numbers, less the unnamed first one in which pandas and R count the rows.
column_list numeric_columns(const table& cells);

/// Notes each of the columns that seems to number the rows, and so may be no data.
void note_counters(const table& cells, const column_list& columns, string_view remedy);

/// The columns that a list of numbers, ranges and names picks: "1-4", "1,3,5-7" or "duration,waiting".
column_list select_columns(const table& cells, const std::string& list);

/// The columns as the user would list them by number: "1-4,6".
std::string describe(const column_list& columns);

/// Takes the decimal mark from the file. No columns, or a cell that is not a finite number, is an error.
matrix read_numbers(const table& cells, const column_list& columns);

}  // namespace example
