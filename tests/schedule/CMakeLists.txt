bromide_test(schedule USES lower text)
