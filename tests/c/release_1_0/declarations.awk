# Converts the header of release 1.0.0 to a C file that includes the current header. The file
# compiles only if every constant has the same value and every function has the same signature.

BEGIN { print "#include <xamq.h>" }
/^#define MQ_/ && $3 != "\\" { printf "_Static_assert(%s == %s, \"%s\");\n", $2, $3, $2 }
/^(typedef .*\(|[a-z].*[ *]mq_[a-z_]+\()/ && !/^(static|extern)/ { in_declaration = 1 }
in_declaration { print }
/;$/ { in_declaration = 0 }
