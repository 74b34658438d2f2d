# Takes the bases in `detail` out of what Doxygen reads, and keeps the lines' numbers.
# inherited.dox puts back what users get from them.
s/: private detail::\w+, /: /g
s/, public detail::[^{]*\{/ {/g
s/: (public|private) detail::[^{\n]*(\n?)[^{]*\{/\2{/g

# In code within a comment, Doxygen would drop a % before a word.
s/(\/\/\/[^\n]*`[^` \n]*)%([A-Za-z])/\1%%\2/g

# Doxygen takes `local` before a space for a keyword of another language, and loses the field's name.
s/ local = / local= /g
