"""`zoo.Detector`: alarms on a stream of readings."""
