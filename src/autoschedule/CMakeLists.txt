bromide_module(autoschedule USES schedule)
