bromide_test(overlap USES compile text reference standin)
