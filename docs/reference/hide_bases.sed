# Takes the bases in `detail` out of what Doxygen reads, and keeps the lines' numbers.
# inherited.dox puts back what users get from them.
s/: private detail::\w+, /: /g
s/, public detail::[^{]*\{/ {/g
s/: (public|private) detail::[^{\n]*(\n?)[^{]*\{/\2{/g
