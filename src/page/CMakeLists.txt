bromide_module(page USES compile text)
