bromide_test(autoschedule USES autoschedule lower text)
