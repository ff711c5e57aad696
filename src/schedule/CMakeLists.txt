bromide_module(schedule USES rewrite)
