"""The machinery under the course: exercises, grading, hints and demos.

The course  `catalog` reads it, `layout` copies it for a learner, and `overview` sums it up.
Exercises   `exercises/` loads them, `mine` runs a model on them, and `watchdog` limits them.
            `c/` and `wgsl/` compile the tasks in those languages.
Grading     `plugin` connects pytest to `grading/`, which knows the chapters' `mistakes`.
            `standalone/` grades the project, and `teaching/` grades a whole class.
Lessons     `hints`, `demo`, `notebook`, and `invocation` for the commands that they print
Helpers     `adding_machine` and `strict`, which lessons and chapters' tests import
"""
