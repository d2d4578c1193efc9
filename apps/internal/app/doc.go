// Package app builds Drumbeat from its settings. It is the only package that knows every part.
//
// [Open] reads the settings and makes what all parts share. [App.Steps] then builds the work for a
// [Platform], as two tables:
//
//   - A [Chore] is done on every tick, in the order of [ChoreOrder].
//   - A [Consumer] handles the messages of one queue.
//
// Package serve runs those tables in one process, on queues in memory. Package lambda runs them as
// functions on AWS, on SQS. The tests' site and the simulation run the same tables on a manual clock.
package app
