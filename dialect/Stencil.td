// Everything in the stencil dialect.

include "ProgramOps.td"
include "ScheduleOps.td"
include "ExchangeOps.td"
