std = "lua54"
max_line_length = 120
exclude_files = {"build"}

-- Commands are globals. Their names are read from the reference page, which a test keeps current.
read_globals = {}
for line in io.lines("docs/commands.md") do
  read_globals[#read_globals + 1] = line:match("^### ([%w_]+)$")
end

-- Golden programs are as wide as the printer makes them.
files["tests/lua"] = {max_string_line_length = false}
