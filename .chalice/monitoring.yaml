# What an operator watches. It is merged like resources.yaml; `almanac package` turns the dashboard into JSON text.

Resources:
  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties:
      TopicName: {Fn::Sub: "${AWS::StackName}-alarms"}

  OperatorSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasOperator
    Properties: {TopicArn: {Ref: AlarmTopic}, Protocol: email, Endpoint: {Ref: OperatorEmail}}

  DispatcherSilentAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: &alarm
        AlarmActions: [{Ref: AlarmTopic}]
        OKActions: [{Ref: AlarmTopic}]
        Namespace: Almanac
        Dimensions: [{Name: Installation, Value: {Ref: Table}}]
        Period: 60
        EvaluationPeriods: 1
        ComparisonOperator: GreaterThanThreshold
        Threshold: 0
        TreatMissingData: notBreaching
      AlarmName: {Fn::Sub: "${AWS::StackName}-dispatcher-silent"}
      AlarmDescription: The dispatcher has not ticked for five minutes, so scheduled work is not starting.
      MetricName: Ticks
      Statistic: Sum
      EvaluationPeriods: 5
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching

  LatenessAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmName: {Fn::Sub: "${AWS::StackName}-lateness"}
      AlarmDescription: In three minutes of five, the latest runs started more than five seconds late.
      MetricName: Lateness
      ExtendedStatistic: p99
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      Threshold: 5000

  SetAsideAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmName: {Fn::Sub: "${AWS::StackName}-set-aside"}
      AlarmDescription: A record crashed Almanac's code and was set aside. The log names it.
      MetricName: SetAside
      Statistic: Sum
      Period: 900

  WorkerDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmName: {Fn::Sub: "${AWS::StackName}-worker-dead-letters"}
      AlarmDescription: The worker failed a message five times.
      Namespace: AWS/SQS
      Dimensions: [{Name: QueueName, Value: {Fn::GetAtt: [WorkerDeadQueue, QueueName]}}]
      MetricName: ApproximateNumberOfMessagesVisible
      Statistic: Maximum

  ConverterDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmName: {Fn::Sub: "${AWS::StackName}-converter-dead-letters"}
      AlarmDescription: The converter failed a message five times.
      Namespace: AWS/SQS
      Dimensions: [{Name: QueueName, Value: {Fn::GetAtt: [ConverterDeadQueue, QueueName]}}]
      MetricName: ApproximateNumberOfMessagesVisible
      Statistic: Maximum

  RunQuery:
    Type: AWS::Logs::QueryDefinition
    Properties:
      Name: {Fn::Sub: "${AWS::StackName}/One run"}
      LogGroupNames: [{Ref: Logs}]
      QueryString: fields @timestamp, level, message, jobId, attempt | filter runId = "RUN_ID" | sort @timestamp asc

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: {Fn::Sub: "${AWS::StackName}-${AWS::Region}"} # An account's dashboards are shared by all regions.
      DashboardBody:
        widgets:
          - type: alarm
            width: 24
            height: 3
            properties:
              title: Alarms
              alarms:
                - ${DispatcherSilentAlarm.Arn}
                - ${LatenessAlarm.Arn}
                - ${SetAsideAlarm.Arn}
                - ${WorkerDeadLettersAlarm.Arn}
                - ${ConverterDeadLettersAlarm.Arn}
          - <<: &widget {type: metric, width: 8, height: 6}
            properties:
              <<: &graph {region: "${AWS::Region}", period: 60, stat: Sum}
              title: Lateness (ms)
              metrics:
                - [Almanac, Lateness, Installation, "${Table}", {stat: p50, label: median}]
                - [Almanac, Lateness, Installation, "${Table}", {stat: p99, label: p99}]
          - <<: *widget
            properties:
              <<: *graph
              title: Runs and failures
              metrics:
                - [Almanac, RunsSucceeded, Installation, "${Table}"]
                - [Almanac, RunsFailed, Installation, "${Table}", {color: "#d62728"}]
          - <<: *widget
            properties:
              <<: *graph
              title: Backlog
              stat: Maximum
              metrics:
                - [Almanac, Backlog, Installation, "${Table}", {stat: Sum, label: overdue items}]
                - [AWS/SQS, ApproximateNumberOfMessagesVisible, QueueName, "${WorkerQueue.QueueName}"]
                - [AWS/SQS, ApproximateNumberOfMessagesVisible, QueueName, "${ConverterQueue.QueueName}"]
          - <<: *widget
            properties:
              <<: *graph
              title: Rows loaded
              metrics: [[Almanac, RowsLoaded, Installation, "${Table}"]]
          - <<: *widget
            properties:
              <<: *graph
              title: Lambda errors
              metrics:
                - [AWS/Lambda, Errors, FunctionName, "${APIHandler}"]
                - [AWS/Lambda, Errors, FunctionName, "${Dispatcher}"]
                - [AWS/Lambda, Errors, FunctionName, "${Worker}"]
                - [AWS/Lambda, Errors, FunctionName, "${Converter}"]
          - <<: *widget
            properties:
              <<: *graph
              title: Throttling
              metrics:
                - [AWS/Lambda, Throttles, FunctionName, "${APIHandler}"]
                - [AWS/Lambda, Throttles, FunctionName, "${Worker}"]
                - [AWS/Lambda, Throttles, FunctionName, "${Converter}"]
                - [AWS/DynamoDB, WriteThrottleEvents, TableName, "${Table}"]
                - [AWS/DynamoDB, WriteThrottleEvents, TableName, "${Table}", GlobalSecondaryIndexName, due]
          - type: log
            width: 24
            height: 6
            properties:
              title: Latest warnings and errors
              region: ${AWS::Region}
              view: table
              query: >-
                SOURCE '${Logs}' | fields @timestamp, message, tenant, jobId, runId, exception_name
                | filter level in ["WARNING", "ERROR"] | sort @timestamp desc | limit 50

Outputs:
  AlarmTopic: {Value: {Ref: AlarmTopic}}
  Dashboard: {Value: {Ref: Dashboard}}
