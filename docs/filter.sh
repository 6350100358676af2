#!/bin/sh
# What Doxygen reads of a source file. Each counts as documented, so that a header's macros are checked too. Deduction
# guides are blanked, since they are no names of their own. Of files outside the library, the site shows only the text.
echo '/// @file'
case $1 in
  */include/heddle/*)
    tail -n +2 "$1" | perl -0pe 's/^(template <.*>\n)?\w+\([^;{}]*\)\s*->[^;{}]*;/"\n" x ($& =~ tr{\n}{})/gme'
    ;;
esac
