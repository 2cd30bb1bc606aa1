// Everything in the stencil dialect.

include "ProgramOps.td"
include "ScheduleOps.td"
