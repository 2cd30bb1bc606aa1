// Everything in the stencil dialect.

include "Machine.td"
include "ProgramOps.td"
include "ScheduleOps.td"
include "ExchangeOps.td"
