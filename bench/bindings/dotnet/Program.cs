await (args[0] == "job" ? Job.Run(args[1..]) : Pairs.Run(args[1..]));
