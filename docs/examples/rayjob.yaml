# Not run. The volume holds the study file and its data. The image holds drtstudy and ray[default],
# and also wget if KubeRay is older than 1.6.0, whose probes call it.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: drtstudy
spec:
  entrypoint: >-
    python -m drtstudy run /studies/study.yaml --out /studies/runs/study
    --set resources.gpu=0.25 --set resources.wait=true
  backoffLimit: 3  # a new cluster continues from the folder
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # this Ray needs a token; needs KubeRay 1.5.1 or later
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # keeps trials off the head
      template:
        spec:
          containers:
            - name: head
              image: YOUR_IMAGE
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: studies, mountPath: /studies}
          volumes:
            - name: studies
              persistentVolumeClaim: {claimName: YOUR_CLAIM}
    workerGroupSpecs:
      - groupName: gpus
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: YOUR_IMAGE
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
