bromide_module(rewrite USES analysis)
